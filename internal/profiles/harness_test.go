package profiles_test

import (
	"cmp"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/profiles"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/configfile"
)

const apiKey = "key-of-the-first-customer"

var settingOff = regexp.MustCompile(`(?m)^( *)#(\S)`)

// variants returns the library's defaults, the profile as printed, and the profile with
// every setting turned on. All enforce.
func variants(t *testing.T, profile string) (defaults, printed, allOn middleware.Config) {
	t.Helper()
	text, err := profiles.Policy(profile)
	require.NoError(t, err)
	require.Contains(t, text, "\nmode: shadow\n")
	text = strings.Replace(text, "\nmode: shadow\n", "\nmode: enforce\n", 1)
	printed = load(t, text)
	t.Setenv("FIRST_API_KEY", apiKey)
	allOn = load(t, settingOff.ReplaceAllString(text, "$1$2"))
	require.Equal(t, middleware.AutoInFlight, printed.Capacity.InFlight)
	// These need an issuer or an application.
	allOn.Accounts = middleware.Accounts{}
	allOn.Guards = slices.DeleteFunc(allOn.Guards, func(g middleware.Guard) bool { return g.Require == middleware.RequireAccount })
	return middleware.Config{Mode: middleware.Enforce, MCPPaths: printed.MCPPaths}, printed, allOn
}

func load(t *testing.T, text string) middleware.Config {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	cfg, warnings, err := configfile.LoadWithWarnings(path)
	require.NoError(t, err)
	require.Empty(t, warnings)
	return cfg
}

func start(t *testing.T, cfg middleware.Config, clock *testenv.Clock) *middleware.Middleware {
	t.Helper()
	cfg.Now, cfg.Logger, cfg.Crawlers.Disabled = clock.Now, slog.New(slog.DiscardHandler), true
	m, err := middleware.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = m.Close() })
	return m
}

// A client is one program at one address.
type client struct {
	addr, agent  string
	keepsCookies bool
}

// An answer is what the site would say.
type answer struct {
	status            int
	contentType, body string
}

type request struct {
	at         time.Duration
	from       *client
	line, body string
	header     []string // names and values in turn
	answer     answer
}

// A workload is requests in any order, and the seeded source of their timing.
type workload struct {
	*rand.Rand
	requests []request
}

func build(fill func(*workload)) *workload {
	w := &workload{Rand: rand.New(rand.NewPCG(1, 2))}
	fill(w)
	slices.SortStableFunc(w.requests, func(a, b request) int { return cmp.Compare(a.at, b.at) })
	return w
}

func (w *workload) add(at time.Duration, from *client, line, body string, a answer, header ...string) {
	w.requests = append(w.requests, request{at, from, line, body, header, a})
}

func (w *workload) within(d time.Duration) time.Duration { return time.Duration(w.Int64N(int64(d))) }

// refused plays the workload on a stepped clock, and counts what never reached the site.
func (w *workload) refused(t *testing.T, cfg middleware.Config) int {
	t.Helper()
	var (
		clock  testenv.Clock
		now    time.Duration
		next   answer
		served int
	)
	site := start(t, cfg, &clock).Handler(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		served++
		rw.Header().Set("Content-Type", next.contentType)
		rw.WriteHeader(next.status)
		_, _ = io.WriteString(rw, next.body)
	}))
	jar := map[*client]*http.Cookie{}
	send := func(r *http.Request, from *client) *httptest.ResponseRecorder {
		if pass := jar[from]; pass != nil {
			r.Header.Set("Cookie", strings.TrimPrefix(r.Header.Get("Cookie")+"; "+pass.Name+"="+pass.Value, "; "))
		}
		rec := httptest.NewRecorder()
		site.ServeHTTP(rec, r)
		if pass, err := http.ParseSetCookie(rec.Header().Get("Set-Cookie")); err == nil && pass.Name == "botbudget_pass" && from.keepsCookies {
			jar[from] = pass
		}
		return rec
	}
	for _, q := range w.requests {
		clock.Step(q.at - now)
		now, next = q.at, q.answer
		method, target, _ := strings.Cut(q.line, " ")
		r := httptest.NewRequest(method, target, strings.NewReader(q.body))
		r.Host, r.RemoteAddr = "www.example.com", q.from.addr+":40000"
		if len(cfg.TrustedProxies) > 0 {
			r.RemoteAddr = "10.0.0.1:40000"
			r.Header.Set("X-Forwarded-For", q.from.addr)
		}
		r.Header.Set("User-Agent", q.from.agent)
		for pair := range slices.Chunk(q.header, 2) {
			r.Header.Set(pair[0], pair[1])
		}
		if send(r, q.from).Header()["Refresh"] != nil && q.from.keepsCookies {
			send(r, q.from) // which is too soon for any budget, but not for a gate
		}
	}
	return len(w.requests) - served
}
