package directory

import (
	"crypto/x509"
	"encoding/json"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/signature"
)

// A rig is a cache, a TLS server on loopback and a clock that the test steps.
type rig struct {
	*Cache
	tb       testing.TB
	url      string
	now      time.Time
	handler  atomic.Pointer[http.HandlerFunc]
	requests atomic.Int64
}

func newRig(tb testing.TB, h http.HandlerFunc) *rig {
	r := &rig{tb: tb, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	r.serve(h)
	srv := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.requests.Add(1)
		(*r.handler.Load())(w, req)
	}))
	srv.Config.ErrorLog = log.New(io.Discard, "", 0)
	srv.StartTLS()
	tb.Cleanup(srv.Close)
	roots := x509.NewCertPool()
	roots.AddCert(srv.Certificate())
	r.url, r.Cache = srv.URL, NewCache(CacheConfig{InsecureAllowPrivate: true, RootCAs: roots, Logger: slog.New(slog.DiscardHandler)})
	r.wait, r.client.Timeout = time.Minute, time.Minute // so that a busy machine changes no outcome
	tb.Cleanup(func() { _ = r.Close() })
	return r
}

func (r *rig) serve(h http.HandlerFunc) { r.handler.Store(&h) }
func (r *rig) step(d time.Duration)     { r.now = r.now.Add(d) }

func (r *rig) request(path string, key *signature.Key) signature.KeyRequest {
	url := r.url + path
	return signature.KeyRequest{Agent: url, URL: url, KeyID: key.Thumbprint(), Addr: client(0), Now: r.now}
}

// ask looks key up, then lets any background fetch finish.
func (r *rig) ask(path string, key *signature.Key) error {
	defer r.running.Wait()
	got, err := r.Key(r.tb.Context(), r.request(path, key))
	if err == nil {
		require.Equal(r.tb, key.Thumbprint(), got.Thumbprint())
	}
	return err
}

func client(n int) netip.Addr { return netip.AddrFrom4([4]byte{198, 18, byte(n >> 8), byte(n)}) }

func privateKey(tb testing.TB) *signature.PrivateKey {
	key, err := signature.GenerateKey()
	require.NoError(tb, err)
	return key
}

func newKey(tb testing.TB) *signature.Key { return privateKey(tb).Public() }

func newKeys(tb testing.TB, n int) []*signature.Key {
	keys := make([]*signature.Key, n)
	for i := range keys {
		keys[i] = newKey(tb)
	}
	return keys
}

func jwks(keys ...*signature.Key) string {
	body, err := json.Marshal(map[string][]*signature.Key{"keys": keys})
	if err != nil {
		panic(err)
	}
	return string(body)
}

// answer serves a status and a body, with fields given as name, value pairs.
func answer(status int, body string, fields ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(fields); i += 2 {
			w.Header().Set(fields[i], fields[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// publish serves keys that stay fresh for an hour.
func publish(keys ...*signature.Key) http.HandlerFunc {
	return answer(http.StatusOK, jwks(keys...), "Cache-Control", "max-age=3600")
}

// hang answers nothing until the client leaves.
func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
