package client

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/signature"
)

const (
	site     = "https://site.test"
	agentURL = "https://bot.test"
	botName  = "TestBot/1.0"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// inMemory serves requests without a socket, which a synctest bubble cannot wait on.
func inMemory(h http.HandlerFunc) http.RoundTripper {
	return roundTripFunc(func(r *http.Request) (*http.Response, error) {
		defer closeBody(r.Body)
		in := r.Clone(r.Context())
		in.RemoteAddr, in.RequestURI = "127.0.0.1:1234", r.URL.RequestURI()
		if in.Body == nil {
			in.Body = http.NoBody
		}
		w := httptest.NewRecorder()
		h(w, in)
		return w.Result(), nil
	})
}

// reply answers with a status and pairs of field names and values.
func reply(status int, fields ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(fields); i += 2 {
			w.Header().Set(fields[i], fields[i+1])
		}
		w.WriteHeader(status)
	}
}

func withProblem(status int, body string, fields ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/problem+json; charset=utf-8")
		reply(status, fields...)(w, r)
		_, _ = io.WriteString(w, body)
	}
}

func newTransport(t *testing.T, cfg Config) *Transport {
	t.Helper()
	cfg.UserAgent = botName
	tr, err := New(cfg)
	require.NoError(t, err)
	return tr
}

func newSigner(t *testing.T) (*signature.Signer, *signature.Key) {
	t.Helper()
	key, err := signature.GenerateKey()
	require.NoError(t, err)
	signer, err := signature.NewSigner(signature.SignerConfig{Key: key, Agent: agentURL})
	require.NoError(t, err)
	return signer, key.Public()
}

func get(ctx context.Context, tr *Transport, url string) (status int, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, err
	}
	resp, err := (&http.Client{Transport: tr}).Do(req)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}

// flood sends as fast as tr allows, and sits out any stand-down.
func flood(tr *Transport, workers int, span time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), span)
	defer cancel()
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for ctx.Err() == nil {
				if _, err := get(ctx, tr, site); err != nil {
					time.Sleep(time.Second)
				}
			}
		})
	}
	wg.Wait()
}

func stopped(t *testing.T, err error, want Reason) *Error {
	t.Helper()
	var stop *Error
	require.ErrorAs(t, err, &stop)
	require.Equal(t, want, stop.Reason)
	return stop
}

func underRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
