package middleware_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

func TestDisguisedPagesStayWithinALongLimit(t *testing.T) {
	daily := middleware.Limit{Name: "day", Quota: 20, Window: 24 * time.Hour}
	guard := middleware.Guard{Name: "pages", Limits: []middleware.Limit{daily}}
	for name, cfg := range map[string]middleware.Config{
		"of the tier":             anonymous(daily),
		"of a guard":              guarded(perMinute(1000), guard),
		"of a guard on unmetered": guarded(middleware.Config{Tiers: tiers{identity.TierAnonymous: {Unmetered: true}}}, guard),
	} {
		pages := 0
		g := newRig(t, cfg, site(&pages))
		for range 144 {
			g.served(30, func(i int) *http.Request { return request("GET", fmt.Sprintf("/p%c/x.js", 'a'+i%26), client) })
			g.clock.Step(10 * time.Minute)
		}
		assert.InDelta(t, 40, pages, 20, "%s: the quota, a day's refill, and at most 20 unpaid", name)
	}
}

func TestASuspectsRevalidationsAreRefunded(t *testing.T) {
	for _, unit := range []middleware.Unit{middleware.UnitCost, middleware.UnitRequests} {
		g := newRig(t, anonymous(middleware.Limit{Name: "minute", Quota: 60, Window: time.Minute, Unit: unit}), func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, "/missing") {
				_, _ = io.WriteString(w, "<!DOCTYPE html>")
				return
			}
			w.WriteHeader(http.StatusNotModified)
		})
		image := func(dir string) func(int) *http.Request {
			return func(i int) *http.Request {
				return request("GET", fmt.Sprintf("/%s/i%c%c.png", dir, 'a'+i%26, 'a'+i/26), client)
			}
		}
		g.served(20, image("missing"))
		g.clock.Step(2 * time.Minute)
		assert.Equal(t, 100, g.served(100, image("a")), unit)
		assert.Equal(t, 60, g.served(100, from(client)), unit)
	}
}

func TestADisguisedPagePaysItsGuards(t *testing.T) {
	for _, cfg := range []middleware.Config{perMinute(100), {Tiers: tiers{identity.TierAnonymous: {Unmetered: true}}}} {
		pages := 0
		g := newRig(t, guarded(cfg, middleware.Guard{Name: "search", When: *onPath("/search"), Limits: minuteLimit(5)}), site(&pages))
		g.served(2, getting("/search.js"))
		assert.False(t, g.last().Degraded)
		assert.Equal(t, 3, g.served(9, getting("/search")))
		assert.Equal(t, 30, g.served(30, getting("/files/app.js")))
	}
}

func TestADisguisedPageIsBilledAsItArrived(t *testing.T) {
	byKey := middleware.Limit{Name: "hour", Quota: 1, Window: time.Hour, By: []string{"header:X-Key"}}
	cfg := guarded(perMinute(100),
		middleware.Guard{Name: "closed", When: middleware.Condition{Path: []string{"/admin/**"}, Not: &middleware.Condition{Route: []string{"assets"}}}, Deny: true},
		middleware.Guard{Name: "keys", Limits: []middleware.Limit{byKey}})
	g := newRig(t, cfg, func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("X-Key")
		serveHTML(w, r)
	})
	g.get("/admin/x.css", client, "X-Key", "k")
	assert.Equal(t, 429, g.get("/", client, "X-Key", "k").Code)
}
