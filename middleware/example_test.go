package middleware_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

func Example() {
	m, err := middleware.New(middleware.Config{
		Mode:    middleware.Enforce,
		Origins: []string{"https://api.example.com"},
		Tiers: map[identity.Tier]middleware.Tier{
			identity.TierAnonymous: {Limits: []middleware.Limit{{Name: "hour", Quota: 2, Window: time.Hour}}},
		},
		Observe: func(_ *http.Request, d middleware.Decision) {
			fmt.Println(d.Identity.Tier, d.Identity.Caller, d.Outcome, d.Status)
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()

	handler := m.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "hello")
	}))
	for range 3 {
		handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
	}
	// Output:
	// T2 ip:192.0.2.1 allowed 200
	// T2 ip:192.0.2.1 allowed 200
	// T2 ip:192.0.2.1 refused 429
}
