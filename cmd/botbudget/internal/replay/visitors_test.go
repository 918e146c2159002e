package replay

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/middleware"
)

// A liveRun is a site that keeps its decision log.
type liveRun struct {
	handler http.Handler
	clock   testenv.Clock
	log     strings.Builder
	refused int64
}

func startLive(t *testing.T, cfg middleware.Config) *liveRun {
	l := new(liveRun)
	cfg.Now, cfg.Logger = l.clock.Now, slog.New(slog.DiscardHandler)
	cfg.Observe = middleware.Observers(middleware.LogObserver(slog.New(slog.NewJSONHandler(&l.log, nil))), func(_ *http.Request, d middleware.Decision) {
		if d.Reason != "" {
			l.refused++
		}
	})
	m, err := middleware.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = m.Close() })
	l.handler = m.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") }))
	return l
}

// browse returns the cookie that the answer sets.
func (l *liveRun) browse(page int, cookie string) string {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/"+strconv.Itoa(page), nil)
	r.Header = http.Header{"User-Agent": {firefox}, "Accept": {"text/html"}, "Cookie": {cookie}}
	l.handler.ServeHTTP(w, r)
	set, _, _ := strings.Cut(w.Header().Get("Set-Cookie"), ";")
	return set
}

func TestVisitorsKeepTheirCeiling(t *testing.T) {
	visitorsGet := func(quota int64) middleware.Config {
		return middleware.Config{
			Mode: middleware.Shadow, VisitorSecrets: []string{strings.Repeat("k", 32)}, Capacity: middleware.Capacity{InFlight: 4},
			Tiers: map[identity.Tier]middleware.Tier{
				"T2":      {Limits: []middleware.Limit{{Name: "day", Quota: 10, Window: 24 * time.Hour}}, InFlight: 2},
				"visitor": {Limits: []middleware.Limit{{Name: "day", Quota: quota, Window: 24 * time.Hour}}},
			},
		}
	}
	live := startLive(t, visitorsGet(4))
	var passes []string
	for i := range 10 {
		passes = append(passes, live.browse(i, ""))
	}
	live.clock.Step(3 * time.Second)
	for i := range 30 {
		live.browse(i, passes[i%10])
	}
	log := live.log.String()
	require.EqualValues(t, 30-5*4, live.refused)
	assert.Contains(t, log, `"priority":"visitor"`)
	assert.NotContains(t, log, passes[0][len(passes[0])-20:], "the pass's signature")

	r := run(t, Config{Policy: visitorsGet(4)}, log)
	assert.Equal(t, live.refused, r.Refused)
	assert.Contains(t, strings.Join(r.Notes, "\n"), "Not exact: capacity, in_flight of tier T2. ")
	assert.EqualValues(t, 30-5*3, run(t, Config{Policy: visitorsGet(3)}, log).Refused)

	without := run(t, Config{Policy: middleware.Config{Mode: middleware.Shadow, Tiers: tightTiers()}}, log)
	assert.EqualValues(t, 40-21, without.Refused, "one address's budget, and 3 s of refill")

	r = run(t, Config{Policy: visitorsGet(4)}, burst(3, "192.0.2.1", "GET /", 200, firefox))
	assert.Contains(t, strings.Join(r.Notes, "\n"), "An access log cannot show passes")
}

func TestAnExemptionInShadowModeReplaysAsItRuns(t *testing.T) {
	for mode, want := range map[middleware.Mode]int64{middleware.Enforce: 10, middleware.Shadow: 0} {
		policy := middleware.Config{Mode: mode, Tiers: tightTiers(), Guards: []middleware.Guard{
			{Name: "trial", When: middleware.Condition{Path: []string{"/*"}}, Exempt: true, Mode: middleware.Shadow},
		}}
		live := startLive(t, policy)
		for i := range 30 {
			live.browse(i, "")
		}
		require.Equal(t, want, live.refused, mode)
		r := run(t, Config{Policy: policy}, live.log.String())
		assert.Equal(t, want, r.Refused, mode)
		assert.Empty(t, r.Exemptions, mode)
	}
}
