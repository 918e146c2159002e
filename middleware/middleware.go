package middleware

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/botbudget/botbudget/directory"
	"github.com/botbudget/botbudget/internal/bodypool"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/budget"
	"github.com/botbudget/botbudget/middleware/internal/capacity"
	"github.com/botbudget/botbudget/middleware/internal/cors"
	"github.com/botbudget/botbudget/middleware/internal/disguise"
	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/ledger"
	"github.com/botbudget/botbudget/middleware/internal/marks"
	"github.com/botbudget/botbudget/middleware/internal/mcp"
	"github.com/botbudget/botbudget/middleware/internal/outbox"
	"github.com/botbudget/botbudget/middleware/internal/page"
	"github.com/botbudget/botbudget/middleware/internal/pass"
	"github.com/botbudget/botbudget/retrybudget"
)

// Middleware holds callers to their budgets. It is safe for concurrent use.
type Middleware struct {
	policy atomic.Pointer[policy]
	// first is the Config that New was given, for what Reload does not replace.
	first        Config
	reloadFailed atomic.Bool

	// These outlive any one policy.
	meter     budget.Meter
	disguises disguise.Memory
	gate      *capacity.Gate
	alarm     capacity.Alarm
	// loadAtOverload is under the alarm's lock.
	loadAtOverload capacity.Load
	redirects      page.Redirects
	inFlight       capacity.Counter
	bodies         bodypool.Pool
	lookups        *identify.Lookups
	corsSeen       *cors.Memory
	outbox         *outbox.Outbox
	secret         *pass.Keeper
	tasks          mcp.Tasks
	log            *slog.Logger
}

// New checks cfg and returns the middleware. Its error names every fault in
// cfg. If cfg.Store keeps blocks outside this process, as Redis does, they are read
// at once and then each second until Close, and [AutoSecret] likewise, for which New waits up
// to a second. Nothing else touches the network until a request calls for it.
func New(cfg Config) (*Middleware, error) {
	m := &Middleware{first: cfg, log: cmp.Or(cfg.Logger, slog.Default())}
	m.meter.Retries = retrybudget.New(retrybudget.Config{})
	m.meter.Now = cfg.clock()
	m.corsSeen = cors.NewMemory(cfg.clock())
	m.meter.Ledger = ledger.New(ledger.Config{
		Store: cfg.Store, Timeout: cfg.StoreTimeout, NoFallback: cfg.StoreFallback == FallbackNone,
		MaxCallers: cfg.MaxCallers, Log: m.log, Now: cfg.Now,
	})
	m.outbox = outbox.New()
	m.redirects = page.NewRedirects()
	secrets, _ := cfg.Store.(limiter.SecretStore)
	m.secret = pass.NewKeeper(secrets, m.log)
	m.gate = capacity.NewGate(cfg.clock())
	m.alarm.Now, m.alarm.Tell = cfg.clock(), m.tellOfOverload
	m.meter.Marks = marks.New(marks.Config{Ledger: m.meter.Ledger, Outbox: m.outbox, Send: m.notifyOf, Log: m.log, Now: m.meter.Now})
	m.lookups = identify.NewLookups(directory.CacheConfig{
		InsecureAllowPrivate: cfg.Signatures.InsecureAllowPrivate,
		RootCAs:              cfg.Signatures.RootCAs,
		DNS:                  cfg.DNS,
		Logger:               m.log,
	}, cfg.RangeClient)
	if err := m.install(cfg); err != nil {
		_ = m.Close()
		return nil, err
	}
	return m, nil
}

// install puts cfg's policy in force.
func (m *Middleware) install(cfg Config) error {
	p, err := compile(cfg, m.lookups, m.secret)
	if err := errors.Join(err, p.needsStore.Err()); err != nil {
		return err
	}
	if len(cfg.Origins) == 0 && cfg.speaksOfSigners() {
		m.log.Warn("botbudget: no signature will verify, because Origins (origins) is empty and the Host header is the caller's choice; list the service's public origins")
	}
	for _, warning := range p.warnings {
		m.log.Warn(warning.Error())
	}
	if slices.Contains(cfg.VisitorSecrets, AutoSecret) {
		m.secret.Start()
	}
	m.gate.Resize(p.capacity.InFlight)
	p.origins = slices.Clone(cfg.Origins)
	m.policy.Store(p)
	limitsNetworks := func(r Rule) bool {
		return slices.ContainsFunc(r.Limits, func(l Limit) bool { return l.Per == PerNetwork })
	}
	if !cfg.Networks.configured() && slices.ContainsFunc(m.Rules(), limitsNetworks) {
		m.log.Warn("botbudget: the network limits apply to nobody, because Networks (networks) has no source")
	}
	return nil
}

// Reload puts a new policy in force. Budgets, blocks, retry credit and caches
// stay: a limit that keeps its name keeps what was spent from it. Requests in
// flight finish under the old policy, and if cfg has a fault so does everything
// else.
//
// Store, DNS, RangeClient, Signatures.RootCAs, RefusalBody, Observe, KnownGood,
// Logger and Now stay as [New] had them, whatever cfg says. Changing
// StoreTimeout, StoreFallback, MaxCallers or Signatures.InsecureAllowPrivate is
// a fault. Everything else is replaced, Account, Resolvers and Notify included.
func (m *Middleware) Reload(cfg Config) error {
	err := m.reload(cfg)
	m.reloadFailed.Store(err != nil)
	return err
}

func (m *Middleware) reload(cfg Config) error {
	first := m.first
	cfg.Store = first.Store
	var faults fault.List
	fixed := func(same bool, value string, field ...string) {
		if !same {
			faults.Add(fault.At(field...), value, "this setting cannot be reloaded; change it back, or restart")
		}
	}
	fixed(cmp.Or(cfg.StoreTimeout, ledger.DefaultTimeout) == cmp.Or(first.StoreTimeout, ledger.DefaultTimeout), cfg.StoreTimeout.String(), "StoreTimeout")
	fixed(cmp.Or(cfg.StoreFallback, FallbackLocal) == cmp.Or(first.StoreFallback, FallbackLocal), fault.Text(cfg.StoreFallback), "StoreFallback")
	fixed(cfg.MaxCallers == first.MaxCallers, fault.Number(cfg.MaxCallers), "MaxCallers")
	private := cfg.Signatures.InsecureAllowPrivate
	fixed(private == first.Signatures.InsecureAllowPrivate, strconv.FormatBool(private), "Signatures", "InsecureAllowPrivate")
	if err := faults.Err(); err != nil {
		return errors.Join(err, cfg.Validate())
	}
	cfg.RefusalBody, cfg.Observe, cfg.KnownGood, cfg.Now = first.RefusalBody, first.Observe, first.KnownGood, first.Now
	return m.install(cfg)
}

// Origins returns the Config.Origins that are in force.
func (m *Middleware) Origins() []string { return slices.Clone(m.policy.Load().origins) }

// Close stops background work and waits for it, after a last try at what has yet to reach
// the Store or Config.Notify. It leaves Config.Store open.
// Requests are still decided afterwards, from what is already known. The error
// is always nil.
func (m *Middleware) Close() error {
	m.alarm.Close()
	m.secret.Close()
	m.meter.Ledger.Close()
	m.outbox.Close()
	return m.lookups.Close()
}
