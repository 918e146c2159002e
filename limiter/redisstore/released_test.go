package redisstore

import (
	"crypto/rand"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/internal/testenv/redistest"
	"github.com/botbudget/botbudget/limiter"
)

// runReleased runs a script of an earlier release, which testdata keeps as it was.
func runReleased(t *testing.T, s *Store, script, key string, args ...string) rueidis.RedisMessage {
	t.Helper()
	source, err := os.ReadFile("testdata/" + script)
	require.NoError(t, err)
	client, err := s.client(t.Context())
	require.NoError(t, err)
	reply, err := rueidis.NewLuaScript(string(source)).Exec(t.Context(), client, []string{key}, args).ToMessage()
	require.NoError(t, err)
	return reply
}

// takeReleased charges one bucket as an earlier release does, and returns what remains.
func takeReleased(t *testing.T, s *Store, script string, now time.Time, b limiter.Bucket) int64 {
	t.Helper()
	arg := append(appendNumbers(nil, now.UnixMicro()), 0, 1, 1)
	arg = appendNumbers(arg, nameID(b.Name), b.Quota, windowOf(&b), 0, b.Cost, b.Quota)
	replies, err := new(runReleased(t, s, script, s.key(b.Owner), string(arg))).ToArray()
	require.NoError(t, err)
	reply, err := replies[0].AsBytes()
	require.NoError(t, err)
	require.Len(t, reply, 3*numberSize)
	remaining, wait := readNumber(reply), readNumber(reply[numberSize:])
	require.Zero(t, wait)
	return remaining
}

func TestFirstReleaseKeepsAPeriodsRecord(t *testing.T) {
	t.Parallel()
	s := openTrusting(t, redistest.Start(t).URL())
	now, monthly := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), bucket("caller", 10, time.Second, 4)
	takeIn(t, s, limiter.Monthly, now, monthly)
	for i := range 30 { // enough records to be tidied
		now = now.Add(24 * time.Hour)
		b := limiter.Bucket{Owner: "caller", Name: strconv.Itoa(i), Quota: 1, Window: time.Minute, Cost: 1}
		takeReleased(t, s, "take-without-periods.lua", now, b)
	}
	assert.Equal(t, limiter.State{Remaining: 2, Reset: 24 * time.Hour}, takeIn(t, s, limiter.Monthly, now, monthly))
}

func TestSecondReleaseSharesABilledMonth(t *testing.T) {
	t.Parallel()
	const released = "take-without-holds.lua"
	s := openTrusting(t, redistest.Start(t).URL())
	b := limiter.Bucket{Owner: "ann", Payer: "ann", Name: "month", Quota: 100, Period: limiter.Monthly, Billing: limiter.Billing{Day: 1}, Cost: 10}
	january, february := time.Date(2030, 1, 20, 0, 0, 0, 0, time.UTC), time.Date(2030, 2, 2, 0, 0, 0, 0, time.UTC)
	takeReleased(t, s, released, january, b)

	hold := b
	hold.Cost, hold.Hold.Tokens = 0, 30
	held := takeIn(t, s, limiter.Monthly, february, hold)
	assert.EqualValues(t, 90, takeReleased(t, s, released, february, b))

	settle := b
	settle.Hold, settle.Billing.Sender = limiter.Hold{Release: 30, Lease: held.Lease}, 7
	for _, remaining := range []int64{70, 60} {
		take(t, s, limiter.Request{Now: february, Buckets: []limiter.Bucket{settle}, Adjust: true})
		assert.Equal(t, remaining, takeReleased(t, s, released, february, b))
	}
	all, err := s.Statements(t.Context(), february)
	require.NoError(t, err)
	require.Len(t, all, 1)
	assert.Equal(t, [2]int64{40, 10}, [2]int64{all[0].Current.Spent, all[0].Previous.Spent})
}

func TestALostBlockListIsPutBack(t *testing.T) {
	t.Parallel()
	server, log := redistest.Start(t), new(testenv.Log)
	a, err := Open(server.URL(), Config{Logger: log.Logger()})
	require.NoError(t, err)
	defer a.Close()
	b, newcomer := open(t, server.URL()), open(t, server.URL())
	blocked := func(s *Store) (owners []string) {
		list, err := s.Blocks(t.Context(), time.Now(), "")
		require.NoError(t, err)
		for _, owner := range []string{"x", "y"} {
			if list.Left[limiter.BlockIDOf(owner)] > 0 {
				owners = append(owners, owner)
			}
		}
		require.Len(t, list.Left, len(owners))
		return owners
	}
	setAsReleased := func(owner string, d time.Duration) {
		id, version := limiter.BlockIDOf(owner), blocksMagic+rand.Text()[:versionSize]
		runReleased(t, a, "blocks-without-mark.lua", a.prefix+blocksKey, "-1", version, string(id[:]), strconv.FormatInt(d.Microseconds(), 10))
	}
	setAsReleased("x", time.Hour)
	require.Equal(t, []string{"x"}, blocked(a))
	require.Equal(t, []string{"x"}, blocked(b))

	server.Must("FLUSHALL")
	require.NoError(t, newcomer.SetBlock(t.Context(), time.Now(), "y", time.Hour))
	assert.Equal(t, []string{"x", "y"}, blocked(a))
	assert.Equal(t, 1, log.Count("put back"))

	setAsReleased("x", 0)
	assert.Equal(t, []string{"y"}, blocked(b), "a replica that missed the loss brings back no lifted block")
	setAsReleased("y", 0)
	assert.Empty(t, blocked(a), "lifting the last block is no loss")
}
