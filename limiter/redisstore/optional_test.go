package redisstore

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv/redistest"
	"github.com/botbudget/botbudget/limiter"
)

func takeIn(t *testing.T, s limiter.PeriodStore, p limiter.Period, now time.Time, b limiter.Bucket) limiter.State {
	t.Helper()
	b.Period = p
	res, err := s.Take(t.Context(), limiter.Request{Now: now, Buckets: []limiter.Bucket{b}})
	require.NoError(t, err)
	return res.Buckets[0]
}

func TestPeriodsAndBlocksFollowRedisClock(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s, skewed := open(t, server.URL()), time.Unix(1, 0)
	expiry := func(key string) time.Time {
		ms, err := strconv.ParseInt(server.Must("PEXPIRETIME", key), 10, 64)
		require.NoError(t, err)
		return time.UnixMilli(ms - 1).UTC()
	}
	began := redisTime(t, server).UTC()
	takeIn(t, s, limiter.Monthly, skewed, bucket("caller", 5, time.Second, 1))
	assert.Equal(t, time.Date(began.Year(), began.Month()+1, 1, 0, 0, 0, 0, time.UTC), expiry(s.key("caller")))
	require.NoError(t, s.SetBlock(t.Context(), skewed, "long", time.Hour))
	require.NoError(t, s.SetBlock(t.Context(), skewed, "short", time.Minute))
	list, err := s.Blocks(t.Context(), skewed, "")
	require.NoError(t, err)
	assert.InDelta(t, time.Hour, list.Left[limiter.BlockIDOf("long")], float64(redisTime(t, server).Sub(began)))
}

func TestPeriodsWaitIsTrueAfterTheClockIsSetBack(t *testing.T) {
	t.Parallel()
	midnight := time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)
	for _, s := range []limiter.PeriodStore{limiter.NewMemory(limiter.MemoryConfig{}), openTrusting(t, redistest.Start(t).URL())} {
		for back, wait := range map[time.Duration]time.Duration{time.Second: 24*time.Hour + time.Second, time.Hour: 25 * time.Hour, 25 * time.Hour: time.Hour} {
			b, now := bucket(back.String(), 1, time.Second, 1), midnight.Add(-back)
			takeIn(t, s, limiter.Daily, midnight, b)
			assert.Equal(t, limiter.State{Wait: wait, Reset: wait}, takeIn(t, s, limiter.Daily, now, b), "%T", s)
			assert.Zero(t, takeIn(t, s, limiter.Daily, now.Add(wait), b).Wait, "%T", s)
		}
	}
}

func TestLateRefundMissesTheNextPeriod(t *testing.T) {
	t.Parallel()
	s := openTrusting(t, redistest.Start(t).URL())
	midnight, b := time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC), bucket("caller", 5, time.Second, 1)
	charge := takeIn(t, s, limiter.Daily, midnight.Add(-time.Millisecond), b)
	takeIn(t, s, limiter.Daily, midnight, b)
	b.Period, b.Cost = limiter.Daily, -1
	res, err := s.execute(t.Context(), order{
		Request: limiter.Request{Now: midnight, Buckets: []limiter.Bucket{b}, Adjust: true},
		undoes:  []limiter.State{charge},
	})
	require.NoError(t, err)
	assert.EqualValues(t, 4, res.Buckets[0].Remaining)
}

func TestBlockListVersionSurvivesLostData(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Must("ACL", "SETUSER", "app", "on", ">secret", "~*", "+@all", "-getrange")
	for _, url := range []string{server.URL(), "redis://app:secret@" + server.Addr} {
		s, known := open(t, url), ""
		for _, owner := range []string{"first", "second"} {
			server.Must("FLUSHALL")
			require.NoError(t, s.SetBlock(t.Context(), time.Now(), owner, time.Hour))
			assert.NotContains(t, server.Must("GET", "botbudget:blocks:v1"), owner)
			list, err := s.Blocks(t.Context(), time.Now(), known)
			require.NoError(t, err)
			assert.Contains(t, list.Left, limiter.BlockIDOf(owner))
			known = list.Version
		}
		list, err := s.Blocks(t.Context(), time.Now(), known)
		require.NoError(t, err)
		assert.Equal(t, limiter.Blocks{Version: known}, list)

		server.Must("SET", "botbudget:blocks:v1", "junk")
		_, err = s.Blocks(t.Context(), time.Now(), known)
		require.ErrorIs(t, err, limiter.ErrCorrupt)
		require.ErrorIs(t, s.SetBlock(t.Context(), time.Now(), "third", time.Hour), limiter.ErrCorrupt)
	}
}
