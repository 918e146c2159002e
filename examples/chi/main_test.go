package main

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware"
)

func TestUnsignedCallerGets240Requests(t *testing.T) {
	now := time.Now()
	budget, err := middleware.New(middleware.Config{Mode: middleware.Enforce, Now: func() time.Time { return now }})
	require.NoError(t, err)
	defer budget.Close()
	handler := routes(budget)
	get := func() *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/hello", nil))
		return w
	}
	for range 240 {
		require.Equal(t, "hello, ip:192.0.2.1 in tier T2\n", get().Body.String())
	}
	assert.Equal(t, http.StatusTooManyRequests, get().Code)
}
