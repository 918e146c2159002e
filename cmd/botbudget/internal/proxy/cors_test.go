package proxy_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/proxy"
	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

func TestARefusalFollowsTheUpstreamsCORS(t *testing.T) {
	const app = "https://app.example"
	back := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", app)
		w.Header().Set("Access-Control-Allow-Credentials", "true")
		_, _ = io.WriteString(w, "hello")
	}))
	t.Cleanup(back.Close)
	p, err := proxy.New(middleware.Config{
		Mode: middleware.Enforce, Logger: slog.New(slog.DiscardHandler),
		Tiers: map[identity.Tier]middleware.Tier{
			identity.TierAnonymous: {Limits: []middleware.Limit{{Name: "day", Quota: 1, Window: 24 * time.Hour}}},
		},
	}, back.URL)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	front := httptest.NewServer(p)
	t.Cleanup(front.Close)

	for _, c := range []struct {
		origin, allowed, credentials string
		status                       int
	}{
		{app, app, "true", 200}, {app, app, "true", 429}, {"https://other.example", "*", "", 429},
	} {
		res, _, _ := send(t, front, "/", "Origin: "+c.origin+"\r\nCookie: session=1\r\n")
		assert.Equal(t, c.status, res.StatusCode)
		assert.Equal(t, []string{c.allowed}, res.Header["Access-Control-Allow-Origin"])
		assert.Equal(t, c.credentials, res.Header.Get("Access-Control-Allow-Credentials"))
	}
}
