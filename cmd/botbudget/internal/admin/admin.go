// Package admin is what an enforcing command serves at its private address.
package admin

import (
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/operator"
	"github.com/botbudget/botbudget/internal/process"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/prommetrics"
	"github.com/botbudget/botbudget/middleware/statuspage"
)

// Config configures [New].
type Config struct {
	// Dropped counts the records that the decision log has lost.
	Dropped func() uint64
	// Token, unless empty, turns on the calls on a caller.
	Token string
	// Hosts are the status page's.
	Hosts []string
	// StateFault says why the command has no state file, if it should have one.
	StateFault string
	Log        *slog.Logger
}

// An Enforcer is what an Admin reports on.
type Enforcer interface {
	Budget() *middleware.Middleware
	// UntrustedProxy returns the address of a proxy in front that the policy lacks, or "".
	UntrustedProxy() string
}

// An Admin collects a command's decisions, and serves them to its operator.
type Admin struct {
	metrics *prommetrics.Metrics
	page    *statuspage.Page
	cfg     Config

	reloadFailed atomic.Bool
}

// New returns an Admin that has seen nothing.
func New(cfg Config) *Admin {
	return &Admin{
		metrics: prommetrics.New(prommetrics.Config{}),
		page:    statuspage.New(statuspage.Config{Hosts: cfg.Hosts}),
		cfg:     cfg,
	}
}

// Observe is a [middleware.Observer].
func (a *Admin) Observe(r *http.Request, d middleware.Decision) {
	a.metrics.Observe(r, d)
	a.page.Observe(r, d)
}

// Reloaded records how the latest reload of the policy ended.
func (a *Admin) Reloaded(err error) { a.reloadFailed.Store(err != nil) }

// Handler serves /metrics, /healthz, the calls on a caller, and the status page at /. Only
// the page minds the Host: the first two name no caller, and the calls need the token.
func (a *Admin) Handler(e Enforcer) http.Handler {
	budget := e.Budget()
	registry := prometheus.NewRegistry()
	registry.MustRegister(a.metrics.Collector(budget), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name: "botbudget_decision_log_dropped_total",
		Help: "Decision log records that could not be written.",
	}, func() float64 { return float64(a.cfg.Dropped()) }))
	registry.MustRegister(
		flag("botbudget_policy_reload_failed",
			"1 if the latest reload failed, so that the policy in force is not the one in the file.", a.reloadFailed.Load),
		flag("botbudget_untrusted_proxy",
			"1 if a proxy that trusted_proxies lacks is evidently in front.", func() bool { return e.UntrustedProxy() != "" }),
	)
	page := a.page.Handler(budget)
	router := chi.NewRouter()
	router.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	router.Handle("/healthz", a.healthHandler(e))
	router.Handle(operator.Path+"*", operator.NewHandler(budget, a.cfg.Token, a.cfg.Log))
	router.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		page.ServeHTTP(w, r.WithContext(process.With(r.Context(), process.State{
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
