package directory

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/signature"
)

// shrink scales the bounds down to what real TLS handshakes can fill quickly.
func (r *rig) shrink() {
	r.settled, r.newcomers = newPool(6, 30, 2), newPool(4, 2*(maxKeys-assuredKeys), 2)
}

// flood asks for n new URLs, each from a new address, and counts the keys found.
func (r *rig) flood(prefix string, n int, key *signature.Key) (found int) {
	for i := range n {
		req := r.request("", key)
		req.URL, req.Addr = fmt.Sprint(prefix, i), client(i+1)
		if _, err := r.Key(r.tb.Context(), req); err == nil {
			found++
		}
	}
	return found
}

func TestFloodOfWorkingDirectories(t *testing.T) {
	keys := newKeys(t, maxKeys)
	for _, size := range []int{1, maxKeys} {
		r := newRig(t, publish(keys[0]))
		r.shrink()
		require.NoError(t, r.ask("/", keys[0]))
		r.serve(publish(keys[:size]...))
		r.step(time.Minute)

		assert.Equal(t, 100, r.flood(r.url+"/flood", 100, keys[0]), "a full cache still serves newcomers")
		assert.LessOrEqual(t, len(r.entries), 10)
		for _, p := range []*pool{r.settled, r.newcomers} {
			held := 0
			for e := range p.members {
				held += len(e.set.Keys)
			}
			assert.LessOrEqual(t, held, len(p.members)*assuredKeys+p.maxSpareKeys)
		}
		require.NoError(t, r.ask("/", keys[0]))
		assert.EqualValues(t, 101, r.requests.Load(), "the directory in use was kept")

		r.serve(publish(keys[:assuredKeys]...))
		require.ErrorIs(t, r.ask("/", keys[1]), signature.ErrUnknownKey)
		require.NoError(t, r.ask("/", keys[1]))
		assert.Contains(t, r.settled.members, r.entries[r.url+"/"], "it had room to add keys")

		r.step(inUseFor)
		require.NoError(t, r.ask("/late", keys[0]))
		assert.Contains(t, r.settled.members, r.entries[r.url+"/late"], "idle directories give way")
	}
}

func TestFloodOfFailuresAtFullSize(t *testing.T) {
	key := newKey(t)
	r := newRig(t, publish(key))
	var log bytes.Buffer
	r.logger = slog.New(slog.NewTextHandler(&log, nil))
	require.NoError(t, r.ask("/", key))

	const n = 10 * (maxSettled + maxNewcomers)
	assert.Zero(t, r.flood("unfetchable:", n, key))
	require.NoError(t, r.ask("/", key))
	assert.Equal(t, Stats{Directories: 1, Fetches: n + 1, Failures: n}, r.Stats())
	assert.Len(t, r.entries, 1+maxNewcomers)
	assert.Equal(t, logBurst, strings.Count(log.String(), "\n"))
}

func TestSlowNewcomersStarveNoOne(t *testing.T) {
	old, next := newKey(t), newKey(t)
	r := newRig(t, publish(old))
	r.shrink()
	require.NoError(t, r.ask("/", old))
	r.serve(func(w http.ResponseWriter, req *http.Request) {
		if strings.HasPrefix(req.URL.Path, "/slow") {
			hang(w, req)
			return
		}
		publish(next)(w, req)
	})
	r.step(time.Hour)
	r.wait = time.Millisecond
	r.flood(r.url+"/slow", 100, old)
	assert.Equal(t, Stats{Directories: 1, Fetches: 3, Throttled: 98}, r.Stats())

	assert.Eventually(t, func() bool {
		_, err := r.Key(t.Context(), r.request("/", next))
		return err == nil
	}, 10*time.Second, time.Millisecond, "the refresh has a lane of its own")

	r.wait = time.Minute
	req := r.request("/listed", next)
	_, err := r.Key(t.Context(), req)
	assert.ErrorIs(t, err, errBusy)
	_, err = r.ListedKey(t.Context(), req)
	assert.NoError(t, err)

	req.URL += "?invented"
	_, err = r.ListedKey(t.Context(), req)
	assert.ErrorIs(t, err, errBusy, "a listing does not cover invented queries")
}

func TestRefreshesQueue(t *testing.T) {
	key := newKey(t)
	r := newRig(t, publish(key))
	r.shrink()
	require.Equal(t, 6, r.flood(r.url+"/", 6, key))
	r.step(time.Hour)
	require.Equal(t, 6, r.flood(r.url+"/", 6, key))
	r.running.Wait()
	assert.Equal(t, Stats{Directories: 6, Fetches: 12}, r.Stats())
}

func TestListedDirectoryIsNeverEvicted(t *testing.T) {
	key := newKey(t)
	r := newRig(t, answer(http.StatusOK, jwks(key), "Cache-Control", "max-age=86400"))
	r.shrink()
	require.NoError(t, r.ask("/", key))
	_, err := r.ListedKey(t.Context(), r.request("/", key))
	require.NoError(t, err)
	r.step(2 * inUseFor)
	r.flood(r.url+"/flood", 20, key)
	require.NoError(t, r.ask("/", key))
	assert.EqualValues(t, 21, r.requests.Load())
}

func TestClientAllowance(t *testing.T) {
	key := newKey(t)
	r := newRig(t, publish(key))
	for i := range allowanceBurst {
		require.NoError(t, r.ask(fmt.Sprint("/", i), key))
	}
	assert.ErrorIs(t, r.ask("/more", key), errAllowance)
	assert.NoError(t, r.ask("/0", key), "a known directory is free")
	_, err := r.ListedKey(t.Context(), r.request("/listed", key))
	assert.NoError(t, err)
	r.step(allowanceEvery)
	assert.NoError(t, r.ask("/more", key))
	assert.EqualValues(t, 1, r.Stats().Throttled)
}

func TestWhoSharesAnAllowance(t *testing.T) {
	for _, tc := range []struct {
		a, b   string
		shared bool
	}{
		{"192.0.2.1", "192.0.2.2", false},
		{"192.0.2.1", "::ffff:192.0.2.1", true},
		{"::ffff:192.0.2.1", "::ffff:192.0.2.2", false},
		{"2001:db8:1:1::1", "2001:db8:1:1:ffff::2", true},
		{"2001:db8:1:1::1", "2001:db8:1:2::1", false},
	} {
		a, now := &NewCache(CacheConfig{}).allowances, time.Unix(1e9, 0)
		for range allowanceBurst {
			require.True(t, a.Take(netip.MustParseAddr(tc.a), now))
		}
		assert.Equal(t, !tc.shared, a.Take(netip.MustParseAddr(tc.b), now), "%v", tc)
	}
}

func TestLongURLIsNotKept(t *testing.T) {
	key := newKey(t)
	r := newRig(t, publish(key))
	assert.ErrorIs(t, r.ask("/"+strings.Repeat("a", maxURLBytes), key), errLongURL)
	assert.Empty(t, r.entries)
}

func TestOneHostCannotFillTheSettledPlaces(t *testing.T) {
	key := newKey(t)
	r := newRig(t, publish(key))
	for i := range 2 * maxSettledPerHost {
		r.step(allowanceEvery)
		require.NoError(t, r.ask(fmt.Sprintf("/keys?n=%d", i), key))
	}
	require.Len(t, r.settled.members, maxSettledPerHost)
}
