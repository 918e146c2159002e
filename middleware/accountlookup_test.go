package middleware_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// An application answers look-ups from a table, by the session cookie.
type application struct {
	mu       sync.Mutex
	sessions map[string]string
	// status, unless it is zero, is the answer to everyone.
	status int
	asked  []http.Header
}

func (app *application) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	app.mu.Lock()
	defer app.mu.Unlock()
	app.asked = append(app.asked, r.Header)
	user, known := app.sessions[strings.TrimPrefix(r.Header.Get("Cookie"), "session=")]
	switch {
	case app.status != 0:
		w.WriteHeader(app.status)
	case known, strings.HasPrefix(r.Header.Get("Authorization"), "Guest "):
		_, _ = io.WriteString(w, user)
	default:
		http.Redirect(w, r, "/login", http.StatusSeeOther)
	}
}

func (app *application) change(do func()) {
	app.mu.Lock()
	defer app.mu.Unlock()
	do()
}

func (app *application) lookups() (n int) {
	app.change(func() { n = len(app.asked) })
	return n
}

func asking(t *testing.T, sessions map[string]string) (*rig, *application) {
	app := &application{sessions: sessions}
	server := httptest.NewServer(app)
	t.Cleanup(server.Close)
	cfg := middleware.Config{Tiers: tiers{"pro": {Limits: daily(1000)}}}
	cfg.Accounts.Lookup = []middleware.AccountLookup{{
		URL: server.URL, Headers: []string{"authorization"}, Cookies: []string{"session"}, Fields: middleware.LookupFields{Tier: "plan.name"},
	}}
	return newRig(t, cfg, nil), app
}

func (g *rig) inSession(session string, headers ...string) identity.Identity {
	return g.get("/", client, append(headers, "Cookie", "theme=dark; session="+session)...).Identity
}

func TestALookupFollowsTheApplication(t *testing.T) {
	g, app := asking(t, map[string]string{"s3cret": `{"id": 42, "plan": {"name": "pro"}, "org": "Acme", "quotas": {"daily": 7}, "billing_day": 17}`})
	id := g.inSession("s3cret", "X-Other", "private")
	assert.Equal(t, "account:42 pro Acme 17", fmt.Sprint(id.Caller, " ", id.Tier, " ", id.Org, " ", id.BillingDay))
	assert.Equal(t, identity.NewQuotas(map[string]int64{"daily": 7}), id.Quotas)
	assert.Equal(t, "session=s3cret", app.asked[0].Get("Cookie"))
	assert.NotContains(t, app.asked[0], "X-Other")
	g.inSession("s3cret")
	g.get("/", client)
	assert.Equal(t, 2, app.lookups(), "the credential, and an invented one")

	app.change(func() { app.sessions["s3cret"] = `{"id": 42}` })
	g.clock.Step(5 * time.Minute)
	assert.Equal(t, identity.TierAccount, g.inSession("s3cret").Tier, "a changed plan")

	app.change(func() { app.status = http.StatusBadGateway })
	for range 10 {
		g.clock.Step(time.Hour)
		require.Equal(t, "account:42", g.inSession("s3cret").Caller, "while the application is down")
	}
	unknown := g.inSession("n3wcomer")
	require.ErrorContains(t, unknown.Err, "502")
	assert.NotContains(t, unknown.Err.Error(), "n3wcomer")

	app.change(func() { app.status, app.sessions = 0, nil })
	assert.Eventually(t, func() bool {
		g.clock.Step(10 * time.Second)
		return g.inSession("s3cret").Tier == identity.TierAnonymous
	}, 10*time.Second, time.Millisecond, "a revoked session")
}

func TestWithNoIDOneSessionHasOneBudget(t *testing.T) {
	g, _ := asking(t, map[string]string{"s3cret": "<p>Hello", "s%33cret": "<p>Hello", "oth,er": "<p>Hello"})
	caller := g.inSession("s3cret").Caller
	assert.Regexp(t, "^account:[0-9a-f]{24}$", caller)
	assert.Equal(t, caller, g.inSession("s3cret", "Authorization", "Bearer junk").Caller)
	assert.Equal(t, caller, g.inSession("s%33cret").Caller)
	other := g.inSession("oth,er")
	assert.Equal(t, identity.TierAccount, other.Tier)
	assert.NotEqual(t, caller, other.Caller)
}

func TestAURLThatAcceptsAnyoneMakesNoAccount(t *testing.T) {
	g, app := asking(t, nil)
	assert.Equal(t, identity.TierAnonymous, g.get("/", client, "Authorization", "Guest 1").Identity.Tier)
	app.change(func() { app.status = http.StatusOK })
	assert.Equal(t, identity.TierAnonymous, g.inSession("anything").Tier)
	assert.Equal(t, 2, g.log.Count("accepts an invented credential"))
}

func TestInventedCredentialsCauseFewLookups(t *testing.T) {
	g, app := asking(t, map[string]string{"ann": `{"id": "ann"}`, "bob": `{"id": "bob"}`})
	require.Equal(t, "account:ann", g.inSession("ann").Caller)
	flood := func(addr func(int) string) int {
		before := app.lookups()
		for i := range 10_000 {
			g.get("/", addr(i), "Cookie", fmt.Sprint("session=", before, "-", i))
			g.clock.Step(100 * time.Microsecond)
		}
		return app.lookups() - before
	}
	assert.LessOrEqual(t, flood(func(int) string { return "198.51.100.7" }), 106)
	assert.Equal(t, "account:bob", g.inSession("bob").Caller, "one address keeps no other from signing in")
	assert.LessOrEqual(t, flood(flooder), 551)

	app.change(func() { app.sessions["ann"] = `{"id": "ann", "plan": {"name": "pro"}}` })
	g.clock.Step(5*time.Minute - time.Second)
	flood(flooder)
	assert.EqualValues(t, "pro", g.inSession("ann").Tier, "a known user is looked up all the same")
}

func TestRequestsShareOneLookupAndDoNotWaitLong(t *testing.T) {
	g, app := asking(t, map[string]string{"ann": `{"id": "ann"}`})
	app.change(func() { // it hangs meanwhile
		var requests sync.WaitGroup
		for range 20 {
			requests.Go(func() {
				a := g.m.Admit(request("GET", "/", client, "Cookie", "session=ann"))
				a.Done(middleware.Answer{})
				assert.Equal(t, identity.TierAnonymous, a.Decision().Identity.Tier)
			})
		}
		requests.Wait()
	})
	assert.Equal(t, "account:ann", g.inSession("ann").Caller)
	assert.Equal(t, 2, app.lookups())
}

func TestOneAddressCannotFillTheLookupsInFlight(t *testing.T) {
	g, app := asking(t, map[string]string{"ann": `{"id": "ann"}`})
	left, leave := context.WithCancel(t.Context())
	leave() // so that no request waits
	app.change(func() {
		for i := range 500 {
			g.do(request("GET", "/", "198.51.100.7", "Cookie", fmt.Sprint("session=", i)).WithContext(left))
		}
		newcomer := g.do(request("GET", "/", client, "Cookie", "session=ann").WithContext(left))
		assert.ErrorContains(t, newcomer.Identity.Err, "has not answered yet")
	})
	assert.Equal(t, "account:ann", g.inSession("ann").Caller)
}
