package statuspage_test

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/statuspage"
)

func Example() {
	page := statuspage.New(statuspage.Config{})
	m, err := middleware.New(middleware.Config{
		Mode:    middleware.Shadow,
		Origins: []string{"https://api.example.com"},
		Observe: page.Observe,
		Tiers: map[identity.Tier]middleware.Tier{
			identity.TierAnonymous: {Limits: []middleware.Limit{{Name: "minute", Quota: 20, Window: time.Minute}}},
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()
	service := m.Handler(http.NotFoundHandler())
	admin := page.Handler(m) // mount this behind your own authentication

	for range 25 {
		service.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
	}
	answer := httptest.NewRecorder()
	admin.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/?format=json", nil))
	var status struct {
		Requests    int `json:"requests"`
		WouldRefuse int `json:"would_refuse"`
	}
	if err := json.Unmarshal(answer.Body.Bytes(), &status); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", status)
	// Output: {Requests:25 WouldRefuse:5}
}
