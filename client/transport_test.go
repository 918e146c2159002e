package client

import (
	"context"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/problem"
	"github.com/botbudget/botbudget/signature"
)

func TestNewReportsEveryFault(t *testing.T) {
	_, err := New(Config{MaxRate: math.NaN(), MaxAttempts: -1, MaxOrigins: -1})
	for _, field := range []string{"User-Agent", "MaxRate", "MaxAttempts", "MaxOrigins"} {
		require.ErrorContains(t, err, field)
	}
}

type countedBody struct {
	io.Reader
	open *int
}

func (b countedBody) Close() error { *b.open--; return nil }

// request returns a request with a body, and how many copies of that are open.
func request(t *testing.T, method string) (*http.Request, *int) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, site, nil)
	require.NoError(t, err)
	open := new(int)
	req.GetBody = func() (io.ReadCloser, error) {
		*open++
		return countedBody{strings.NewReader("payload"), open}, nil
	}
	req.Body, _ = req.GetBody()
	return req, open
}

func TestUserAgent(t *testing.T) {
	for agent, honest := range map[string]bool{
		"Bot/1": true, "Mozilla/5.0 (compatible; Bot/1)": true, "Mozilla/5.0 Chrome/140 (+https://bot.test)": true,
		"": false, " ": false, "Go-http-client/2.0": false, "Bot\r\nX: y": false,
		"Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/140.0": false, "Mozilla/4.0 (compatible; MSIE 8.0)": false,
	} {
		_, err := New(Config{UserAgent: agent})
		assert.Equal(t, honest, err == nil, agent)

		tr := newTransport(t, Config{Base: inMemory(func(_ http.ResponseWriter, r *http.Request) { assert.Equal(t, agent, r.UserAgent()) })})
		req, open := request(t, "POST")
		req.Header.Set("User-Agent", agent)
		resp, err := tr.RoundTrip(req)
		if assert.Equal(t, honest, err == nil, agent) && honest {
			require.NoError(t, resp.Body.Close())
		}
		assert.Zero(t, *open)
	}
}

func TestWhatIsRetried(t *testing.T) {
	busy := reply(429, "Retry-After", "1")
	once, thrice := Counts{Sent: 1, Throttled: 1}, Counts{Sent: 3, Retries: 2, Throttled: 3}
	for name, c := range map[string]struct {
		method, key string
		oneShot     bool
		serve       http.HandlerFunc
		want        Counts
	}{
		"PUT":               {method: "PUT", serve: busy, want: thrice},
		"POST":              {method: "POST", serve: busy, want: once},
		"POST with a key":   {method: "POST", key: "k", serve: busy, want: thrice},
		"one-shot body":     {method: "PUT", key: "k", oneShot: true, serve: busy, want: once},
		"503":               {serve: reply(503, "Retry-After", "1"), want: thrice},
		"403 with a wait":   {serve: reply(403, "Retry-After", "1"), want: thrice},
		"malformed fields":  {serve: reply(429, "Retry-After", "soon", "RateLimit", ";;"), want: thrice},
		"too long a wait":   {serve: reply(429, "Retry-After", "301"), want: once},
		"told not to":       {serve: reply(429, "X-Should-Retry", "false"), want: once},
		"told to refuse":    {serve: withProblem(429, `{"agent_action":"REFUSE"}`), want: once},
		"told to wait":      {serve: withProblem(429, `{"agent_action":"WAIT"}`), want: thrice},
		"500":               {serve: reply(500), want: Counts{Sent: 1}},
		"500, told to":      {serve: reply(500, "X-Should-Retry", "true"), want: Counts{Sent: 3, Retries: 2}},
		"challenge":         {serve: reply(503, "Cf-Mitigated", "challenge"), want: Counts{Sent: 1, Challenged: 1}},
		"403 with bad wait": {serve: reply(403, "Retry-After", "-1"), want: Counts{Sent: 1, Forbidden: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var marks []string
				signer, _ := newSigner(t)
				tr := newTransport(t, Config{Signer: signer, Base: inMemory(func(w http.ResponseWriter, r *http.Request) {
					body, _ := io.ReadAll(r.Body)
					assert.Equal(t, "payload", string(body))
					marks = append(marks, r.Header.Get("Retry-Attempt"))
					c.serve(w, r)
				})})
				req, open := request(t, c.method)
				req.Header.Set("Idempotency-Key", c.key)
				if c.oneShot {
					req.GetBody = nil
				}
				resp, err := tr.RoundTrip(req)
				require.NoError(t, err)
				require.NoError(t, resp.Body.Close())
				assert.Equal(t, c.want, tr.Counts())
				assert.Equal(t, []string{"", "1", "2"}[:c.want.Sent], marks)
				assert.Equal(t, http.Header{"Idempotency-Key": {c.key}}, req.Header)
				assert.Zero(t, *open)
			})
		})
	}
}

func TestRetriesStayWithinABudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := newTransport(t, Config{Base: inMemory(reply(503))})
		for range 200 {
			_, err := get(t.Context(), tr, site)
			require.NoError(t, err)
		}
		assert.InDelta(t, 10+200/10, tr.Counts().Retries, 1)
	})
}

func TestAnUnsentBodyIsClosed(t *testing.T) {
	key, err := signature.GenerateKey()
	require.NoError(t, err)
	signer, err := signature.NewSigner(signature.SignerConfig{Key: key, Agent: agentURL, Components: []string{"content-digest"}})
	require.NoError(t, err)
	tr := newTransport(t, Config{Signer: signer, Base: inMemory(reply(200))})
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for want, ctx := range map[string]context.Context{"signing": t.Context(), "canceled": cancelled} {
		req, open := request(t, "POST")
		_, err := tr.RoundTrip(req.WithContext(ctx)) //nolint:bodyclose // there is no response
		require.ErrorContains(t, err, want)
		assert.Zero(t, *open)
	}
}

func TestSignsAfterWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signer, _ := newSigner(t)
		nonces := map[string]bool{}
		tr := newTransport(t, Config{Signer: signer, Base: inMemory(func(w http.ResponseWriter, r *http.Request) {
			if sigs, _ := signature.Parse(r.Header); assert.Len(t, sigs, 1) {
				assert.WithinDuration(t, time.Now(), sigs[0].Created, time.Second)
				nonces[sigs[0].Nonce] = true
			}
			reply(429, "Retry-After", "200")(w, r)
		})})
		_, err := get(t.Context(), tr, site)
		require.NoError(t, err)
		assert.Len(t, nonces, 3)
	})
}

func TestEachRedirectIsSignedForItsHost(t *testing.T) {
	signer, key := newSigner(t)
	serve := func(next http.HandlerFunc) string {
		s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, botName, r.UserAgent())
			if sigs, _ := signature.Parse(r.Header); assert.Len(t, sigs, 1) {
				assert.NoError(t, sigs[0].Verify(signature.Message{Request: r}, key))
			}
			next(w, r)
		}))
		t.Cleanup(s.Close)
		return s.URL
	}
	status, err := get(t.Context(), newTransport(t, Config{Signer: signer}), serve(reply(302, "Location", serve(reply(204)))))
	require.NoError(t, err)
	assert.Equal(t, 204, status)
}

func TestARedirectToPlainHTTPIsNotSigned(t *testing.T) {
	signer, _ := newSigner(t)
	plain := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Signature"))
		w.WriteHeader(http.StatusNoContent)
	}))
	defer plain.Close()
	secure := httptest.NewTLSServer(reply(302, "Location", plain.URL))
	defer secure.Close()
	status, err := get(t.Context(), newTransport(t, Config{Signer: signer, Base: secure.Client().Transport}), secure.URL)
	require.NoError(t, err)
	assert.Equal(t, 204, status)
}

func TestADroppedConnection(t *testing.T) {
	s := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer s.Close()
	tr := newTransport(t, Config{MaxRate: 5000})
	_, err := get(t.Context(), tr, s.URL)
	require.Error(t, stopped(t, err, ReasonNoResponse).Err)
	assert.Equal(t, Counts{Sent: 3, Retries: 2, Unanswered: 3}, tr.Counts())
}

func TestAPeekedBodyStaysWhole(t *testing.T) {
	for _, body := range []string{"", "not JSON", `{"title":"No"}`, strings.Repeat("x", 3*problem.MaxBody)} {
		s := httptest.NewServer(withProblem(403, body))
		resp, err := (&http.Client{Transport: newTransport(t, Config{})}).Get(s.URL)
		require.NoError(t, err)
		got, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, body, string(got))
		s.Close()
	}
}

func TestASlowProblemBodyIsNotWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		go func() {
			_, _ = io.WriteString(w, "{")
			time.Sleep(time.Hour)
			w.CloseWithError(io.ErrUnexpectedEOF)
		}()
		resp, start := &http.Response{Header: http.Header{"Content-Type": {problem.MediaType}}, Body: r}, time.Now()
		assert.Nil(t, peekProblem(resp))
		assert.Equal(t, peekTimeout, time.Since(start))
		got, err := io.ReadAll(resp.Body)
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		assert.Equal(t, "{", string(got))
	})
}
