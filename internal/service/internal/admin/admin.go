// Package admin is what a service serves at its private address.
package admin

import (
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/botbudget/botbudget/internal/operator"
	"github.com/botbudget/botbudget/internal/process"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/prommetrics"
	"github.com/botbudget/botbudget/middleware/statuspage"
)

// Config configures [New].
type Config struct {
	// Dropped counts the records that the decision log has lost.
	Dropped func() uint64
	// StateFault says why the service has no state file, if it should have one.
	StateFault string
	Log        *slog.Logger
}

// An Enforcer is what an Admin reports on.
type Enforcer interface {
	Budget() *middleware.Middleware
	// UntrustedProxy returns the address of a proxy in front that the policy lacks, or "".
	UntrustedProxy() string
}

// An Admin collects a service's decisions, and serves them to its operator.
type Admin struct {
	metrics *prommetrics.Metrics
	cfg     Config
	// page is nil until there is a Handler.
	page atomic.Pointer[page]

	reloadFailed atomic.Bool
}

type page struct {
	*statuspage.Page
	hosts []string
}

// New returns an Admin that has seen nothing.
func New(cfg Config) *Admin {
	return &Admin{metrics: prommetrics.New(prommetrics.Config{}), cfg: cfg}
}

// Observe is a [middleware.Observer].
func (a *Admin) Observe(r *http.Request, d middleware.Decision) {
	a.metrics.Observe(r, d)
	if p := a.page.Load(); p != nil {
		p.Observe(r, d)
	}
}

// Reloaded records how the latest reload of the policy ended.
func (a *Admin) Reloaded(err error) { a.reloadFailed.Store(err != nil) }

// Collectors returns the metrics that are botbudget's own.
func (a *Admin) Collectors(e Enforcer) []prometheus.Collector {
	return []prometheus.Collector{
		a.metrics.Collector(e.Budget()),
		prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "botbudget_decision_log_dropped_total",
			Help: "Decision log records that could not be written.",
		}, func() float64 { return float64(a.cfg.Dropped()) }),
		flag("botbudget_policy_reload_failed",
			"1 if the latest reload failed, so that the policy in force is not the one in the file.", a.reloadFailed.Load),
		flag("botbudget_untrusted_proxy",
			"1 if a proxy that trusted_proxies lacks is evidently in front.", func() bool { return e.UntrustedProxy() != "" }),
	}
}

// pageFor keeps what the page has seen for as long as its hosts stay the same.
func (a *Admin) pageFor(hosts []string) *page {
	p := a.page.Load()
	if p == nil || !slices.Equal(p.hosts, hosts) {
		p = &page{Page: statuspage.New(statuspage.Config{Hosts: hosts}), hosts: hosts}
		a.page.Store(p)
	}
	return p
}

// Handler serves /metrics, /healthz, the status page at / and, unless token is empty, the calls
// on a caller. Only the page minds the hosts: the first two name no caller, and the calls need
// the token.
func (a *Admin) Handler(e Enforcer, hosts []string, token string) http.Handler {
	budget := e.Budget()
	registry := prometheus.NewRegistry()
	registry.MustRegister(a.Collectors(e)...)
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	status := a.pageFor(hosts).Handler(budget)
	router := chi.NewRouter()
	router.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	router.Handle("/healthz", a.healthHandler(e))
	router.Handle(operator.Path+"*", operator.NewHandler(budget, token, a.cfg.Log))
	router.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		status.ServeHTTP(w, r.WithContext(process.With(r.Context(), process.State{
			DroppedRecords: a.cfg.Dropped(), ReloadFailed: a.reloadFailed.Load(),
			UntrustedProxy: e.UntrustedProxy(), Admin: addressOf(r), StateFault: a.cfg.StateFault,
		})))
	})
	return router
}

func flag(name, help string, isSet func() bool) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 {
		if isSet() {
			return 1
		}
		return 0
	})
}

// addressOf returns the --admin that reaches this server as r did.
func addressOf(r *http.Request) string {
	if socket, ok := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr); ok {
		return "unix:" + socket.Name
	}
	if r.Header.Get("X-Forwarded-Proto") == "https" {
		return "https://" + r.Host
	}
	return r.Host
}
