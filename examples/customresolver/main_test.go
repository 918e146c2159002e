package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware"
)

func TestOnlyAKnownKeyRaisesTheBudget(t *testing.T) {
	budget, err := middleware.New(config("http://example.com"))
	require.NoError(t, err)
	defer budget.Close()
	for key, want := range map[string]struct{ body, policy string }{
		"example-key": {"hello, partner:acme in tier partner\n", `"minute";q=6000;`},
		"made-up":     {"hello, ip:192.0.2.1 in tier T2\n", `"minute";q=240;`},
	} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/hello", nil)
		r.Header.Set("Partner-Key", key)
		routes(budget).ServeHTTP(w, r)
		assert.Equal(t, want.body, w.Body.String())
		assert.Contains(t, w.Header().Get("RateLimit-Policy"), want.policy)
	}
}
