package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/configfile"
)

type api struct {
	http.Handler
	*customers
	clock testenv.Clock
}

func newAPI(t *testing.T) *api {
	a := &api{customers: newCustomers()}
	cfg, err := configfile.Load("policy.yaml")
	require.NoError(t, err)
	require.Empty(t, cfg.Warnings())
	cfg.Store, cfg.Account, cfg.Notify, cfg.Now = limiter.NewMemory(limiter.MemoryConfig{}), a.account, warn, a.clock.Now
	budget, err := middleware.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, budget.Close()) })
	a.Handler = routes(budget)
	return a
}

func (a *api) call(method, target, key string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, target, nil)
	r.Header.Set("X-Api-Key", key)
	a.ServeHTTP(w, r)
	return w
}

// served counts the successes of n calls that are a pause apart.
func (a *api) served(n int, pause time.Duration, method, target, key string) (served int) {
	for range n {
		if a.clock.Step(pause); a.call(method, target, key).Code == http.StatusOK {
			served++
		}
	}
	return served
}

func TestAPlanIsExactAndCanBeLifted(t *testing.T) {
	a := newAPI(t)
	assert.Equal(t, 1000, a.served(1100, time.Second, "GET", "/v1/items", "demo-cat"))
	assert.JSONEq(t, `{"month":0}`, a.call("GET", "/usage", "demo-cat").Body.String())
	a.lift("cat", 1200)
	assert.Equal(t, 200, a.served(300, time.Second, "GET", "/v1/items", "demo-cat"))
	assert.Equal(t, http.StatusUnauthorized, a.call("GET", "/v1/items", "made-up").Code)
}

func TestExportsCountTowardThePlanAndTheTeam(t *testing.T) {
	a := newAPI(t)
	assert.Equal(t, 5, a.served(10, 0, "POST", "/v1/export", "demo-ann"))
	assert.JSONEq(t, `{"month":49750,"team":79750}`, a.call("GET", "/usage", "demo-ann").Body.String())
	assert.Equal(t, 995, a.served(1000, 12*time.Minute, "POST", "/v1/export", "demo-ann"))
	assert.Equal(t, 600, a.served(700, 12*time.Minute, "POST", "/v1/export", "demo-bob"))
}

func TestGuessesAreHeldAndOthersSignIn(t *testing.T) {
	a, answers := newAPI(t), map[int]int{}
	login := func(form, addr string) {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/login", strings.NewReader(form))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		r.RemoteAddr = addr + ":4000"
		a.ServeHTTP(w, r)
		answers[w.Code]++
	}
	for i := range 20 {
		login("email=ann@example.com&password=guess", fmt.Sprint("192.0.2.", i))
		login(fmt.Sprintf("email=staff%d@example.com&password=demo", i), "198.51.100.1")
	}
	assert.Equal(t, map[int]int{200: 20, 401: 5, 429: 15}, answers)
}

func TestTheGuideQuotesThisExample(t *testing.T) {
	read := func(paths ...string) (all string) {
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			all += strings.ReplaceAll(string(text), "\r\n", "\n")
		}
		return all
	}
	source := read("policy.yaml", "main.go", "customers.go", "handlers.go")
	_, inGo, _ := strings.Cut(read("../../docs/paid-api.md"), "\n## In Go\n")
	snippets := regexp.MustCompile("(?s)```(?:go|yaml)\n(.*?)```").FindAllStringSubmatch(inGo, -1)
	require.NotEmpty(t, snippets)
	for _, snippet := range snippets {
		assert.Contains(t, unindented(source), unindented(snippet[1]))
	}
}

func unindented(code string) string { return strings.ReplaceAll(code, "\t", "") }
