package redisstore

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/storeclock"
	"github.com/botbudget/botbudget/internal/testenv/redistest"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/limiter/limitertest"
)

func open(tb testing.TB, url string) *Store {
	tb.Helper()
	s, err := Open(url, Config{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, s.Close()) })
	return s
}

func openTrusting(tb testing.TB, url string) *Store {
	tb.Helper()
	s := open(tb, url)
	storeclock.TrustNow(s)
	return s
}

func bucket(owner string, quota int64, window time.Duration, cost int64) limiter.Bucket {
	return limiter.Bucket{Owner: owner, Name: "limit", Quota: quota, Window: window, Cost: cost}
}

func request(buckets ...limiter.Bucket) limiter.Request {
	return limiter.Request{Now: time.Now(), Buckets: buckets}
}

func take(tb testing.TB, s limiter.Store, req limiter.Request) limiter.Result {
	tb.Helper()
	res, err := s.Take(tb.Context(), req)
	require.NoError(tb, err)
	return res
}

func TestSingleServerFollowsTheRules(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s := openTrusting(t, server.URL())
	limitertest.Run(t, func(t *testing.T) limiter.Store {
		if path.Base(t.Name()) == "BlockListFull" {
			nearlyFillBlocks(t, s)
		}
		return s
	})
}

// nearlyFillBlocks writes the list at once, because each SetBlock copies all of it.
func nearlyFillBlocks(t *testing.T, s *Store) {
	t.Helper()
	list, ends := []byte(blocksMagic+strings.Repeat("0", versionSize)), time.Now().Add(time.Hour).UnixMicro()
	for i := range limiter.MaxBlocks - 10 {
		id := limiter.BlockIDOf(strconv.Itoa(i))
		list = appendNumbers(append(list, id[:]...), ends)
	}
	client, err := s.client(t.Context())
	require.NoError(t, err)
	require.NoError(t, client.Do(t.Context(), client.B().Set().Key(s.prefix+blocksKey).Value(string(list)).Build()).Error())
}

// runQuickRules leaves out filling the block list, which is slow and touches one key.
func runQuickRules(t *testing.T, s *Store) {
	t.Helper()
	limitertest.Run(t, func(t *testing.T) limiter.Store {
		if path.Base(t.Name()) == "BlockListFull" {
			t.Skip("checked on a single server")
		}
		return s
	})
}

func TestSentinelFollowsTheRules(t *testing.T) {
	t.Parallel()
	runQuickRules(t, openTrusting(t, redistest.StartFailover(t).Sentinel.URL()+"?sentinel_master="+redistest.MasterSet))
}

func TestClusterFollowsTheRules(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	s := openTrusting(t, cluster.URL()+"?addr="+cluster.Nodes[1].Addr)
	runQuickRules(t, s)
	for _, node := range cluster.Nodes {
		assert.NotEqual(t, "0", node.Must("DBSIZE"), "owners spread over the shards")
	}

	ownerOn := func(node *redistest.Server, label string) string {
		for i := range 1000 {
			if _, err := node.Do("EXISTS", s.key(label+strconv.Itoa(i))); err == nil {
				return label + strconv.Itoa(i)
			}
		}
		t.Fatal("the node serves no key")
		return ""
	}
	t.Run("RefundsBesideACorruptOwner", func(t *testing.T) {
		good, bad := bucket("good", 1, time.Hour, 1), bucket(ownerOn(cluster.Nodes[0], "bad"), 1, time.Hour, 1)
		cluster.Nodes[0].Must("SET", s.key(bad.Owner), "junk")
		_, err := s.Take(t.Context(), request(good, bad))
		require.ErrorIs(t, err, limiter.ErrCorrupt)
		assert.True(t, take(t, s, request(good)).Allowed)
	})
	t.Run("RefundsBesideASilentShard", func(t *testing.T) {
		near, far := bucket(ownerOn(cluster.Nodes[0], "near"), 1, time.Hour, 1), bucket(ownerOn(cluster.Nodes[1], "far"), 1, time.Hour, 1)
		refunded := func(b limiter.Bucket) {
			require.Eventually(t, func() bool { return s.inFlight.Load() <= 1 && take(t, s, request(b)).Allowed }, 5*time.Second, 10*time.Millisecond)
		}
		cluster.Nodes[1].Freeze()
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_, err := s.Take(ctx, request(near, far))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		refunded(near)
		cluster.Nodes[1].Thaw()
		refunded(far)
	})
}

func TestRefundLeavesOutWhatRefillRepaid(t *testing.T) {
	b := bucket("", 10, 10*time.Second, 4)
	assert.EqualValues(t, 4, refundable(b, 6, time.Millisecond))
	assert.EqualValues(t, 1, refundable(b, 6, 3500*time.Millisecond))
	assert.EqualValues(t, 0, refundable(b, 6, time.Hour))
	assert.EqualValues(t, 4, refundable(b, 0, 5*time.Second))
}

func TestReplicasWithSkewedClocksShareRedisClock(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	replicas := []*Store{open(t, server.URL()), open(t, server.URL())}
	served := 0
	for i := range 40 {
		req := request(bucket("caller", 5, time.Hour, 1))
		req.Now = req.Now.Add(time.Duration(i%2) * 2 * time.Hour)
		if take(t, replicas[i%2], req).Allowed {
			served++
		}
	}
	assert.Equal(t, 5, served)
}

// redisTime reads the server's clock.
func redisTime(t *testing.T, server *redistest.Server) time.Time {
	t.Helper()
	var seconds, micros int64
	_, err := fmt.Sscan(server.Must("TIME"), &seconds, &micros)
	require.NoError(t, err)
	return time.UnixMicro(seconds*1e6 + micros)
}

// Redis's clock cannot be stepped, so the bucket is emptied in its past.
func TestBucketRefillsOnRedisClock(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	const perToken = time.Hour
	emptied := request(bucket("caller", 5, 5*perToken, 5))
	emptied.Now = redisTime(t, server).Add(-perToken * 5 / 4)
	take(t, openTrusting(t, server.URL()), emptied)

	s := open(t, server.URL())
	one := request(bucket("caller", 5, 5*perToken, 1))
	one.Now = emptied.Now
	assert.True(t, take(t, s, one).Allowed)
	assert.False(t, take(t, s, one).Allowed)
}

func TestPasswordDatabaseAndPrefix(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--requirepass", "p/a@ss")
	server.Must("ACL", "SETUSER", "app", "on", ">secret", "~app:*", "+@all")
	req := request(bucket("caller", 1, time.Hour, 1))
	for _, url := range []string{
		"redis://:p%2Fa%40ss@" + server.Addr,
		"redis://:p%2Fa%40ss@" + server.Addr + "/3",
		"valkey://app:secret@" + server.Addr + "?prefix=app:",
	} {
		assert.True(t, take(t, open(t, url), req).Allowed, url)
		assert.False(t, take(t, open(t, url), req).Allowed, url)
	}
	assert.Contains(t, server.Must("INFO", "keyspace"), "db3:keys=1")

	_, err := open(t, "redis://:hunter2@"+server.Addr).Take(t.Context(), req)
	require.ErrorContains(t, err, "WRONGPASS")
	assert.NotContains(t, err.Error(), "hunter2")

	_, err = open(t, "redis://app:secret@"+server.Addr).Take(t.Context(), req)
	require.ErrorContains(t, err, "NOPERM")
	assert.NotErrorIs(t, err, limiter.ErrCorrupt)
}

func TestOpenWithPrivateAuthority(t *testing.T) {
	t.Parallel()
	server := redistest.StartTLS(t)
	s, err := Open("rediss://"+server.TLSAddr, Config{TLS: server.ClientConfig()})
	require.NoError(t, err)
	req := request(bucket("caller", 1, time.Hour, 1))
	assert.True(t, take(t, s, req).Allowed)

	require.NoError(t, s.Close())
	require.NoError(t, s.Close())
	_, err = s.Take(t.Context(), req)
	assert.ErrorIs(t, err, errClosed)
}

func BenchmarkTakeThreeWindows(b *testing.B) {
	s := open(b, redistest.Start(b).URL())
	b.SetParallelism(32)
	b.RunParallel(func(pb *testing.PB) {
		for i := 0; pb.Next(); i++ {
			owner := strconv.Itoa(i % 1000)
			_, err := s.Take(b.Context(), request(
				limiter.Bucket{Owner: owner, Name: "minute", Quota: 600, Window: time.Minute, Cost: 1},
				limiter.Bucket{Owner: owner, Name: "hour", Quota: 10_000, Window: time.Hour, Cost: 1},
				limiter.Bucket{Owner: owner, Name: "day", Quota: 100_000, Window: 24 * time.Hour, Cost: 1}))
			if err != nil {
				b.Error(err)
				return
			}
		}
	})
}
