package middleware_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/middleware"
)

func TestHealthNamesAProxyAndNoStranger(t *testing.T) {
	type traffic struct {
		n               int
		peer, forwarded string // # stands for the request's number
	}
	readers := traffic{20, "198.51.100.#", ""}
	for name, c := range map[string]struct {
		trusted []string
		traffic []traffic
		want    string
	}{
		"none trusted":    {nil, []traffic{{5, "127.0.0.1", "192.0.2.#"}}, "127.0.0.1"},
		"another trusted": {[]string{"10.9.9.9"}, []traffic{{5, "10.0.0.1", "192.0.2.#"}}, "10.0.0.1"},
		"beside probes":   {nil, []traffic{{5, "10.0.0.1", "192.0.2.#"}, {3, "10.1.0.#", ""}, readers}, "10.0.0.1"},
		"a CDN":           {nil, []traffic{{9, "203.0.113.#", "192.0.2.#"}, {2, "198.51.100.#", ""}}, "203.0.113.9"},
		"a further hop":   {[]string{"10.0.0.1"}, []traffic{{5, "10.0.0.1", "192.0.2.#, 203.0.113.1"}}, "203.0.113.1"},
		"all trusted":     {[]string{"10.0.0.0/8"}, []traffic{{5, "10.0.0.1", "192.0.2.#, 10.0.0.2"}}, ""},
		"written twice":   {[]string{"10.0.0.1"}, []traffic{{5, "10.0.0.1", "192.0.2.#, 192.0.2.#"}}, ""},
		"one header":      {nil, []traffic{{5, "203.0.113.1", "192.0.2.1"}}, ""},
		"a stranger":      {nil, []traffic{{200, "203.0.113.1", "192.0.2.#"}, {1, "198.51.100.1", ""}}, ""},
		"on an intranet":  {nil, []traffic{{200, "10.0.0.1", "192.0.2.#"}, {20, "10.1.0.#", ""}}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			var clock testenv.Clock
			m, err := middleware.New(middleware.Config{
				Mode: middleware.Shadow, TrustedProxies: c.trusted, Now: clock.Now, Logger: slog.New(slog.DiscardHandler),
			})
			require.NoError(t, err)
			defer m.Close()
			for _, sent := range c.traffic {
				for i := 1; i <= sent.n; i++ {
					numbered := strings.NewReplacer("#", fmt.Sprint(i)).Replace
					r := httptest.NewRequest(http.MethodGet, "/", nil)
					r.RemoteAddr = numbered(sent.peer) + ":1"
					if sent.forwarded != "" {
						r.Header.Set("X-Forwarded-For", numbered(sent.forwarded))
					}
					m.Handler(http.NotFoundHandler()).ServeHTTP(httptest.NewRecorder(), r)
				}
			}
			assert.Equal(t, c.want, m.Health().UntrustedProxy)
			clock.Step(10 * time.Minute)
			assert.Empty(t, m.Health().UntrustedProxy)
		})
	}
}

func TestOriginsAreMissedOnlyByAPolicyForSigners(t *testing.T) {
	signed := []identity.Tier{identity.TierSigned}
	unless := func(c middleware.Condition) []middleware.Guard {
		return []middleware.Guard{{Name: "g", When: middleware.Condition{Not: &c}, Deny: true}}
	}
	for i, cfg := range []middleware.Config{
		{Guards: unless(middleware.Condition{Caller: []string{"account:*"}})},
		{Guards: unless(middleware.Condition{Caller: []string{"signer:*"}})},
		{Guards: unless(middleware.Condition{Tier: signed})},
		{Routes: []middleware.Route{{Name: "r", Match: []string{"/r"}, Unmetered: signed}}},
		{Tiers: map[identity.Tier]middleware.Tier{identity.TierSigned: {Unmetered: true}}},
		{Signatures: middleware.Signatures{CheckReplays: true}},
	} {
		var log testenv.Log
		cfg.Mode, cfg.Logger = middleware.Enforce, log.Logger()
		m, err := middleware.New(cfg)
		require.NoError(t, err)
		require.NoError(t, m.Close())
		assert.Equal(t, min(i, 1), log.Count("(origins)"), i)
	}
}
