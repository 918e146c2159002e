package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheUpstreamLearnsWhoWasLookedUp(t *testing.T) {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer opaque" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = io.WriteString(w, `{"id": "ann", "org": "Acme\r\nInc"}`)
	}))
	defer app.Close()
	policy := writeFile(t, "policy.yaml", fmt.Sprintf("mode: enforce\naccounts: {lookup: {url: %q, headers: Authorization}}\n", app.URL))
	s := openShop(t, policy, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header["Botbudget-Caller"], r.Header["Botbudget-Org"])
	}))
	for token, want := range map[string]string{"opaque": "[account:ann] [Acme%0D%0AInc]", "wrong": "[ip:127.0.0.1] []"} {
		_, got := s.fetch(http.MethodGet, s.url, token)
		assert.Equal(t, want, got)
	}
}
