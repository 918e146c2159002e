package prommetrics_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/prommetrics"
)

func Example() {
	metrics := prommetrics.New(prommetrics.Config{})
	m, err := middleware.New(middleware.Config{
		Mode:    middleware.Shadow,
		Origins: []string{"https://api.example.com"},
		Observe: metrics.Observe,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.Collector(m))

	m.Handler(http.NotFoundHandler()).ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))

	scrape := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.HasPrefix(line, "botbudget_decisions_total") && !strings.HasSuffix(line, " 0\n") {
			fmt.Print(line)
		}
	}
	// Output:
	// botbudget_decisions_total{outcome="allowed",route="default",tier="T2"} 1
}
