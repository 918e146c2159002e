package middleware

// Health is the state of everything that the middleware depends on. A limiter
// that has failed open looks from outside like one that works; this tells them
// apart. The counters run from [New].
type Health struct {
	_ struct{}

	// Degraded reports that Config.Store, or one shard of it, has failed and has
	// not answered since, or that a Redis store has never been reached. A Store
	// that keeps blocks is asked each second, so it needs no request to show.
	Degraded bool
	// Fallback is what limits callers while Degraded. It is empty if the budgets
	// are in this process's memory, which cannot fail.
	Fallback Fallback
	// StoreFailures counts the calls that Config.Store did not answer.
	StoreFailures uint64
	// StoreEvictions counts the budgets that this process's memory, as the store
	// or as the fallback, forgot for lack of room. Each started again from full.
	// StoreFull reports one within the last minute: Config.MaxCallers is too low.
	StoreEvictions uint64
	StoreFull      bool

	// StateFile reports that Config.Store is package filestore's. StateFault says why its
	// file cannot be written, if it cannot: requests are still decided, but a restart would
	// lose what they spent.
	StateFile  bool
	StateFault string

	// UntrustedProxy is the address, or "unix", of a proxy that is evidently in front and
	// that Config.TrustedProxies lacks, so that its clients share one budget. It is empty
	// unless, in the last 5 to 10 minutes and under the policy in force, such peers named
	// several clients and few other addresses called for themselves.
	UntrustedProxy string
	// ReloadFailed reports that the latest [Middleware.Reload] returned an error.
	ReloadFailed bool

	// Directories is how many key directories are held, and StaleDirectories how
	// many of those were past their freshness when last needed.
	Directories, StaleDirectories int
	// DirectoryFetches, DNSLookups and RangeFetches count outbound work.
	DirectoryFetches, DNSLookups, RangeFetches Lookups
}

// Lookups counts one kind of outbound work.
type Lookups struct {
	// Started includes those that Failed. Throttled ones were never started,
	// because a bound was reached.
	Started, Failed, Throttled uint64
}

// Health returns the present state.
func (m *Middleware) Health() Health {
	directories, dns, ranges := m.lookups.Directories.Stats(), m.lookups.Crawlers.Stats(), m.lookups.Ranges.Stats()
	p := m.policy.Load()
	memory := m.meter.Ledger.Pressure(p.now())
	var stateFault string
	if err := m.meter.Ledger.Unsaved(); err != nil {
		stateFault = err.Error()
	}
	return Health{
		StateFile:        m.meter.Ledger.HasFile(),
		StateFault:       stateFault,
		Degraded:         m.meter.Ledger.Degraded(),
		Fallback:         Fallback(m.meter.Ledger.Fallback()),
		StoreFailures:    m.meter.Ledger.Failures(),
		StoreEvictions:   memory.Forgotten,
		StoreFull:        memory.Full,
		UntrustedProxy:   p.callers.UntrustedProxy(p.now()),
		ReloadFailed:     m.reloadFailed.Load(),
		Directories:      directories.Directories,
		StaleDirectories: directories.Stale,
		DirectoryFetches: Lookups{directories.Fetches, directories.Failures, directories.Throttled},
		DNSLookups:       Lookups{dns.Lookups, dns.Failures, dns.Throttled},
		RangeFetches:     Lookups{Started: ranges.Fetches, Failed: ranges.Failures},
	}
}
