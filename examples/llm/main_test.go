package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/internal/testenv/model"
	"github.com/botbudget/botbudget/middleware"
)

func TestACallerGets60000Tokens(t *testing.T) {
	cfg := config()
	cfg.Now = new(testenv.Clock).Now
	budget, err := middleware.New(cfg)
	require.NoError(t, err)
	defer budget.Close()
	handler := budget.Handler(model.Server{Words: 20_000 - model.Input})
	for _, want := range []int{200, 200, 200, 429} {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/messages", strings.NewReader(`{"max_tokens":100000}`)))
		assert.Equal(t, want, w.Code)
	}
}
