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

// Admit and Done are for code that learns the answer in its own way, such as a
// framework whose handlers return errors.
func ExampleMiddleware_Admit() {
	m, err := middleware.New(middleware.Config{
		Mode:    middleware.Enforce,
		Origins: []string{"https://api.example.com"},
		Tiers: map[identity.Tier]middleware.Tier{
			identity.TierAnonymous: {Limits: []middleware.Limit{{Name: "hour", Quota: 10, Window: time.Hour}}},
		},
		Observe: func(_ *http.Request, d middleware.Decision) {
			fmt.Printf("%s: status %d, cost %d, failed %t\n", d.Outcome, d.Status, d.Cost, d.Failed)
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()

	serve := func(w http.ResponseWriter, r *http.Request) (status int) {
		middleware.ReportCost(r.Context(), 10)
		http.Error(w, "the model is down", http.StatusBadGateway)
		return http.StatusBadGateway
	}
	handle := func(w http.ResponseWriter, r *http.Request) {
		a := m.Admit(r) // identifies, decides and charges; writes nothing
		if a.Refused() {
			a.Respond(w) // or build your own answer from a.Problem() and a.Header()
			return
		}
		answer := middleware.Answer{Status: http.StatusInternalServerError} // stands after a panic
		defer func() { a.Done(answer) }()

		answer.Status = serve(a.Watch(w), a.Request()) // its context has the identity
	}
	for range 2 {
		handle(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/chat", nil))
	}
	// Output:
	// allowed: status 502, cost 10, failed true
	// refused: status 429, cost 0, failed false
}
