package directory

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/signature"
)

func TestEveryKeyOfADirectoryIsFound(t *testing.T) {
	a, b := newKey(t), newKey(t)
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
		assert.True(t, strings.HasPrefix(req.Header.Get("Accept"), MediaType))
		if req.URL.RawQuery == "" {
			publish(a, b)(w, req)
		} else {
			publish(a)(w, req)
		}
	})
	assert.NoError(t, r.ask("/", b))
	assert.NoError(t, r.ask("/", a))
	assert.ErrorIs(t, r.ask("/?other", b), signature.ErrUnknownKey, "a key belongs to its own URL")
	assert.EqualValues(t, 2, r.requests.Load())
}

func TestNoStoreIsFetchedOnceAMinute(t *testing.T) {
	key := newKey(t)
	r := newRig(t, answer(http.StatusOK, jwks(key), "Cache-Control", "no-store, no-transform"))
	for range 1000 {
		require.NoError(t, r.ask("/", key))
		r.step(300 * time.Millisecond)
	}
	assert.EqualValues(t, 5, r.requests.Load())
}

func TestFreshness(t *testing.T) {
	const noon, two = "Mon, 01 Jan 2001 12:00:00 GMT", "Mon, 01 Jan 2001 14:00:00 GMT"
	key := newKey(t)
	for _, tc := range []struct {
		want   time.Duration
		fields []string
	}{
		{time.Hour, nil},
		{10 * time.Minute, []string{"Cache-Control", "public, max-age=600"}},
		{8 * time.Minute, []string{"Cache-Control", "max-age=600", "Age", "120"}},
		{time.Minute, []string{"Cache-Control", "max-age=600", "Age", "99999999999999999999"}},
		{time.Minute, []string{"Cache-Control", "max-age=0"}},
		{time.Minute, []string{"Cache-Control", "no-cache, max-age=600"}},
		{time.Minute, []string{"Cache-Control", "max-age=soon"}},
		{24 * time.Hour, []string{"Cache-Control", "max-age=99999999999999999999"}},
		{2 * time.Hour, []string{"Date", noon, "Expires", two}},
		{time.Minute, []string{"Expires", "0"}},
	} {
		r := newRig(t, answer(http.StatusOK, jwks(key), tc.fields...))
		require.NoError(t, r.ask("/", key))
		r.step(tc.want - time.Second)
		require.NoError(t, r.ask("/", key))
		assert.EqualValues(t, 1, r.requests.Load(), "%q", tc.fields)
		r.step(time.Second)
		require.NoError(t, r.ask("/", key))
		assert.EqualValues(t, 2, r.requests.Load(), "%q", tc.fields)
	}
}

func TestOutage(t *testing.T) {
	key := newKey(t)
	r := newRig(t, publish(key))
	require.NoError(t, r.ask("/", key))
	r.serve(answer(http.StatusBadGateway, ""))

	r.step(time.Hour)
	require.NoError(t, r.ask("/", key))
	r.step(24*time.Hour - time.Second)
	require.NoError(t, r.ask("/", key))
	assert.Equal(t, Stats{Directories: 1, Stale: 1, Fetches: 3, Failures: 2}, r.Stats())

	r.step(time.Second)
	assert.ErrorContains(t, r.ask("/", key), "status 502")

	r.serve(publish(key))
	r.step(5 * time.Minute)
	assert.Error(t, r.ask("/", key), "a directory that has failed is not waited for")
	assert.NoError(t, r.ask("/", key))
	assert.Equal(t, Stats{Directories: 1, Fetches: 4, Failures: 2}, r.Stats())
}

// nextFetch asks every second until there is a fetch, and says how long that took.
func (r *rig) nextFetch(key *signature.Key) time.Duration {
	start := r.now
	for before := r.requests.Load(); r.requests.Load() == before && r.now.Sub(start) < time.Hour; {
		r.step(time.Second)
		_ = r.ask("/", key)
	}
	return r.now.Sub(start)
}

func TestBackoff(t *testing.T) {
	key := newKey(t)
	r := newRig(t, answer(http.StatusInternalServerError, ""))
	require.Error(t, r.ask("/", key))
	for _, want := range []float64{5, 10, 20, 40, 80, 160, 300, 300} {
		got := r.nextFetch(key).Seconds()
		assert.LessOrEqual(t, got, want)
		assert.GreaterOrEqual(t, got, want*0.8)
	}
}

func TestRetryAfter(t *testing.T) {
	key := newKey(t)
	for value, want := range map[string]time.Duration{
		"120":                           2 * time.Minute,
		"86400":                         5 * time.Minute,
		"Mon, 01 Jan 2001 12:03:00 GMT": 3 * time.Minute,
		"-1":                            5 * time.Second,
	} {
		r := newRig(t, answer(http.StatusTooManyRequests, "", "Retry-After", value, "Date", "Mon, 01 Jan 2001 12:00:00 GMT"))
		require.Error(t, r.ask("/", key))
		assert.Equal(t, want, r.nextFetch(key), value)
	}
}

func TestBadAnswersKeepTheKeys(t *testing.T) {
	key := newKey(t)
	for want, bad := range map[string]http.HandlerFunc{
		"status 404":      http.NotFound,
		"is not followed": answer(http.StatusFound, jwks(key), "Location", "/moved"),
		"not JSON":        answer(http.StatusOK, "<html>"),
		"neither":         answer(http.StatusOK, `{"error":"down"}`),
		"too large":       answer(http.StatusOK, jwks(key)+strings.Repeat(" ", maxBytes)),
		"33 keys":         publish(newKeys(t, maxKeys+1)...),
	} {
		r := newRig(t, publish(key))
		require.NoError(t, r.ask("/", key))
		r.serve(bad)
		r.step(time.Hour)
		assert.NoError(t, r.ask("/", key), want)
		assert.NoError(t, r.ask("/", key), want)
		assert.ErrorContains(t, r.ask("/new", key), want)
		assert.EqualValues(t, 3, r.requests.Load(), want)
	}
}

func TestPrivateAddressesAreRefusedByDefault(t *testing.T) {
	key := newKey(t)
	r := newRig(t, publish(key))
	c := NewCache(CacheConfig{RootCAs: r.client.RootCAs})
	defer c.Close()
	_, err := c.Key(t.Context(), r.request("/", key))
	assert.ErrorContains(t, err, "not a public address")
	_, err = c.ListedKey(t.Context(), r.request("/listed", key))
	assert.ErrorContains(t, err, "not a public address")
	assert.Zero(t, r.requests.Load())
}

func TestRotation(t *testing.T) {
	old, next := newKey(t), newKey(t)
	r := newRig(t, publish(old))
	require.NoError(t, r.ask("/", old))

	r.serve(publish(next))
	assert.Equal(t, time.Minute, r.nextFetch(next))
	assert.NoError(t, r.ask("/", next))
	assert.ErrorIs(t, r.ask("/", old), signature.ErrUnknownKey)

	r.serve(answer(http.StatusOK, `{"keys":[]}`))
	for range 3 {
		assert.Equal(t, time.Minute, r.nextFetch(old), "an unknown key refetches once a minute")
	}
	assert.ErrorIs(t, r.ask("/", next), signature.ErrUnknownKey, "an empty set revokes")
}

func TestRevalidation(t *testing.T) {
	key := newKey(t)
	r := newRig(t, answer(http.StatusOK, jwks(key), "ETag", `"v1"`, "Cache-Control", "max-age=600"))
	require.NoError(t, r.ask("/", key))
	r.serve(func(w http.ResponseWriter, req *http.Request) {
		assert.Equal(t, `"v1"`, req.Header.Get("If-None-Match"))
		w.WriteHeader(http.StatusNotModified)
	})
	for range 2 {
		assert.Equal(t, 10*time.Minute, r.nextFetch(key))
	}
	assert.NoError(t, r.ask("/", key))
	assert.Equal(t, Stats{Directories: 1, Fetches: 3}, r.Stats())

	r.serve(func(w http.ResponseWriter, req *http.Request) {
		assert.Empty(t, req.Header.Get("If-None-Match"))
		publish(key)(w, req)
	})
	r.step(48 * time.Hour)
	assert.NoError(t, r.ask("/", key), "after a long silence it is a first sight again")
}

func TestConcurrentFirstRequestsShareOneFetch(t *testing.T) {
	const callers = 1000
	key := newKey(t)
	var arrived, done sync.WaitGroup
	arrived.Add(callers)
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
		arrived.Wait()
		publish(key)(w, req)
	})
	var found atomic.Int64
	for range callers {
		done.Go(func() {
			arrived.Done()
			if _, err := r.Key(t.Context(), r.request("/", key)); err == nil {
				found.Add(1)
			}
		})
	}
	done.Wait()
	assert.EqualValues(t, callers, found.Load())
	assert.EqualValues(t, 1, r.requests.Load())
}

func TestOnlyAFirstSightWaits(t *testing.T) {
	key, release := newKey(t), make(chan struct{})
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
		select {
		case <-release:
			publish(key)(w, req)
		case <-req.Context().Done():
		}
	})
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := r.Key(gone, r.request("/", key))
	require.ErrorIs(t, err, context.Canceled)
	r.wait = time.Millisecond
	_, err = r.Key(t.Context(), r.request("/", key))
	require.ErrorIs(t, err, errPending)

	close(release)
	r.running.Wait()
	require.NoError(t, r.ask("/", key), "the fetch outlives those who gave up")
	assert.EqualValues(t, 1, r.requests.Load())

	// Any wait would end in the context's error.
	r.serve(hang)
	r.wait = time.Minute
	r.step(time.Hour)
	_, err = r.Key(gone, r.request("/", newKey(t)))
	assert.ErrorIs(t, err, signature.ErrUnknownKey)
	_, err = r.Key(gone, r.request("/", key))
	assert.NoError(t, err)
}

func TestCloseLeavesNoGoroutine(t *testing.T) {
	key, reached := newKey(t), make(chan struct{})
	r := newRig(t, publish(key))
	require.NoError(t, r.ask("/", key))
	r.serve(func(w http.ResponseWriter, req *http.Request) {
		close(reached)
		hang(w, req)
	})
	r.step(time.Hour)
	_, err := r.Key(t.Context(), r.request("/", key))
	require.NoError(t, err)
	<-reached

	require.NoError(t, r.Close())
	assert.EventuallyWithT(t, func(t *assert.CollectT) {
		buf := make([]byte, 1<<20)
		stacks := string(buf[:runtime.Stack(buf, true)])
		for _, name := range []string{"directory.(*Cache)", "http.(*persistConn)", "http.(*Transport)"} {
			assert.NotContains(t, stacks, name)
		}
	}, 5*time.Second, 5*time.Millisecond)
	assert.NoError(t, r.ask("/", key))
	assert.ErrorIs(t, r.ask("/new", key), errClosed)
	assert.Zero(t, r.Stats().Failures)
}

func TestHitAllocatesNothing(t *testing.T) {
	key := newKey(t)
	r := newRig(t, publish(key))
	require.NoError(t, r.ask("/", key))
	ctx, req := t.Context(), r.request("/", key)
	assert.Zero(t, testing.AllocsPerRun(100, func() { _, _ = r.Key(ctx, req) }))
	assert.Zero(t, testing.AllocsPerRun(100, func() { _, _ = r.ListedKey(ctx, req) }))
}

func BenchmarkHit(b *testing.B) {
	key := newKey(b)
	r := newRig(b, publish(key))
	require.NoError(b, r.ask("/", key))
	ctx, req := b.Context(), r.request("/", key)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := r.Key(ctx, req); err != nil {
			b.Fatal(err)
		}
	}
}

func TestExpiredKeyIsRefetched(t *testing.T) {
	key := newKey(t)
	r := newRig(t, nil)
	until := func(expires time.Time) {
		r.serve(answer(http.StatusOK, strings.Replace(jwks(key), `"kty"`, fmt.Sprintf(`"exp":%d,"kty"`, expires.Unix()), 1)))
	}
	until(r.now.Add(5 * time.Minute))
	require.NoError(t, r.ask("/keys", key))

	extended := r.now.Add(time.Hour)
	until(extended)
	r.step(6 * time.Minute)
	require.NoError(t, r.ask("/keys", key))
	got, err := r.Key(t.Context(), r.request("/keys", key))
	require.NoError(t, err)
	_, expires := got.Validity()
	require.True(t, expires.Equal(extended))
}
