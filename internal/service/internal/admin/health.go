package admin

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/netip"

	"github.com/botbudget/botbudget/internal/clientaddr"
	"github.com/botbudget/botbudget/middleware"
)

type health struct {
	Status         string              `json:"status"`
	Store          string              `json:"store"`
	Fallback       middleware.Fallback `json:"fallback,omitempty"`
	StateFault     string              `json:"state_fault,omitempty"`
	ReloadFailed   bool                `json:"policy_reload_failed"`
	Dropped        uint64              `json:"decision_log_dropped"`
	UntrustedProxy string              `json:"trusted_proxies_lacks,omitempty"`
	// Overloaded leaves Status alone: a replica that sheds a swarm is doing its job.
	Overloaded      bool     `json:"overloaded"`
	RoutesUnderLoad []string `json:"routes_under_load,omitempty"`
}

// healthHandler always answers 200, and waits for nothing. A restart would mend
// neither a store nor a policy file, and would lose the fallback's budgets.
func (a *Admin) healthHandler(e Enforcer) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		state := e.Budget().Health()
		h := health{
			Status: "ok", Store: "up", Fallback: state.Fallback, StateFault: cmp.Or(state.StateFault, a.cfg.StateFault),
			ReloadFailed: a.reloadFailed.Load(), Dropped: a.cfg.Dropped(), UntrustedProxy: e.UntrustedProxy(),
		}
		if overload := e.Budget().Load().Overload; overload != nil {
			h.Overloaded, h.RoutesUnderLoad = true, overload.Routes
		}
		switch {
		case state.Degraded:
			h.Store = "down"
		case state.StateFile:
			h.Store = "file"
		case state.Fallback == "":
			h.Store = "memory"
		}
		if state.Degraded || state.StateFault != "" || h.ReloadFailed || isInside(h.UntrustedProxy) {
			h.Status = "degraded"
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(w).Encode(h) // the reader has gone
	}
}

// isInside reports that there is a peer, and that it is no stranger from the internet.
// A stranger can pass for a proxy, and must not fail a probe that reads the status.
func isInside(peer string) bool {
	addr, _ := netip.ParseAddr(peer) // a peer on a Unix socket has none
	return peer != "" && !clientaddr.IsPublic(addr)
}
