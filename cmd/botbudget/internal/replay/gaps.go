package replay

import (
	"maps"
	"slices"
	"strings"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/accesslog"
	"github.com/botbudget/botbudget/internal/decisionlog"
	"github.com/botbudget/botbudget/middleware"
)

// gaps finds the rules of a policy that the logs cannot show exactly.
type gaps struct {
	policy middleware.Config

	accessLog, decisionLog, noHost, hasMCP bool
	// unrepeatable counts recorded refusals that rest on neither the policy nor the log.
	unrepeatable int64
	// crowded counts recorded refusals by capacity or a tier's in_flight.
	crowded     int64
	hasVisitors bool
}

func (g *gaps) add(entry *accesslog.Entry) {
	d := entry.Decision
	if d == nil {
		g.accessLog, g.noHost = true, g.noHost || entry.Host == ""
		return
	}
	g.decisionLog, g.hasMCP, g.hasVisitors = true, g.hasMCP || isMCP(entry), g.hasVisitors || d.Issuer != ""
	if (d.Call == decisionlog.CallAmbiguous || d.Call == decisionlog.CallTooLarge) && len(g.policy.MCPPaths) > 0 {
		return
	}
	reason := middleware.Reason(d.Reason)
	if reason == middleware.ReasonOverCapacity || reason == middleware.ReasonTooManyInFlight {
		g.crowded++
	}
	if reason == middleware.ReasonTooLarge || reason == middleware.ReasonAmbiguous || reason == middleware.ReasonBlocked && d.Limit == "" {
		g.unrepeatable++
	}
}

func (g *gaps) notes() (notes []string) {
	note := func(applies bool, names []string, text string) {
		if applies && len(names) > 0 {
			notes = append(notes, "Not exact: "+strings.Join(names, ", ")+". "+text)
		}
	}
	note(g.decisionLog, g.conditions(readsRequest),
		"A decision log has no queries or headers, so each applies only where the log names it. One that is new or renamed never does.")
	note(g.decisionLog && slices.ContainsFunc(g.policy.Networks.Ranges, needsDownload), g.conditions(readsNetwork),
		"Where a decision log has no network, each applies only if the log names it.")
	note(g.accessLog, g.conditions(g.beyondAccessLog),
		"An access log lacks a header, host, network or proof of the caller that each asks about, and each is judged without it.")
	note(g.accessLog, g.policy.MCPPaths,
		"An access log has no bodies, so MCP is off for it: no request has an operation, and the handshake is charged like a tool call.")
	note(g.decisionLog && !g.hasMCP, g.policy.MCPPaths,
		"The decision log has no MCP calls. If it was written without mcp_paths, requests there are judged as plain HTTP.")
	note(true, g.limits(), "The log lacks a value that each is keyed on, so it is counted for each caller instead.")
	passes := len(g.policy.VisitorSecrets) > 0
	note(passes && g.accessLog, []string{"visitor_secrets"},
		"An access log cannot show passes, so every browser is judged by its address, and more people are refused than would be.")
	note(passes && g.decisionLog && !g.hasVisitors, []string{"visitor_secrets"},
		"The decision log has no visitors. If it was written without passes, every browser is judged by its address.")
	note(true, g.gates(), "A log cannot show which browsers would come back with a pass, so each refuses only programs here, and what it refused when live.")
	note(true, g.boundsInFlight(), "A log does not show which requests overlapped, so these cannot be replayed, and refuse nothing here.")
	enforced, shadowed := modesOf(&g.policy)
	note(enforced && shadowed, g.trials(), "Live, an exemption in shadow mode lifts only the rules that are in shadow mode too. Here it lifts none.")
	if g.crowded > 0 {
		notes = append(notes, "Recorded refusals by capacity or in_flight, which replay judges by their budgets instead: "+number(g.crowded)+".")
	}
	if g.unrepeatable > 0 {
		notes = append(notes, "Recorded refusals for an operator's block, or for a body or key that could not be read, which replay does not repeat: "+number(g.unrepeatable)+".")
	}
	return notes
}

func (g *gaps) boundsInFlight() (names []string) {
	if g.policy.Capacity.InFlight != 0 {
		names = append(names, "capacity")
	}
	for _, tier := range slices.Sorted(maps.Keys(g.policy.Tiers)) {
		if g.policy.Tiers[tier].InFlight > 0 {
			names = append(names, "in_flight of tier "+string(tier))
		}
	}
	return names
}

func (g *gaps) gates() (names []string) {
	for _, guard := range g.policy.Guards {
		if guard.Require == middleware.RequirePass {
			names = append(names, "guard "+guard.Name)
		}
	}
	return names
}

func (g *gaps) trials() (names []string) {
	for _, guard := range g.policy.Guards {
		if onTrial(guard) {
			names = append(names, "guard "+guard.Name)
		}
	}
	return names
}

// conditions names the routes and guards that have such a part in their condition.
func (g *gaps) conditions(is func(*middleware.Condition) bool) (names []string) {
	for _, r := range g.policy.Routes {
		if anyPart(r.When, is) {
			names = append(names, "route "+r.Name)
		}
	}
	for _, guard := range g.policy.Guards {
		if anyPart(&guard.When, is) {
			names = append(names, "guard "+guard.Name)
		}
	}
	return names
}

func (g *gaps) beyondAccessLog(c *middleware.Condition) bool {
	for name := range c.Header {
		if !strings.EqualFold(name, "User-Agent") {
			return true
		}
	}
	return c.Func != nil || len(c.Tier) > 0 || len(c.Caller) > 0 || g.noHost && len(c.Host) > 0 ||
		readsNetwork(c) && slices.ContainsFunc(g.policy.Networks.Ranges, needsDownload)
}

// limits names those whose key the logs lack.
func (g *gaps) limits() (names []string) {
	add := func(owner string, limits []middleware.Limit) {
		for _, l := range limits {
			if name := "limit " + l.Name + " of " + owner; (l.ByFunc != nil || slices.ContainsFunc(l.By, g.lacks)) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	for _, tier := range slices.Sorted(maps.Keys(g.policy.Tiers)) {
		add("tier "+string(tier), g.policy.Tiers[tier].Limits)
	}
	for _, r := range g.policy.Routes {
		add("route "+r.Name, r.Limits)
		for _, tier := range slices.Sorted(maps.Keys(r.Tiers)) {
			add("route "+r.Name, r.Tiers[tier].Limits)
		}
	}
	for _, guard := range g.policy.Guards {
		add("guard "+guard.Name, guard.Limits)
	}
	return names
}

// lacks reports whether some of the logs lack one part of a limit's By.
func (g *gaps) lacks(by string) bool {
	switch {
	case by == "addr":
		return false
	case by == "org":
		return g.accessLog || g.policy.AccountByID == nil
	case strings.HasPrefix(by, "query:"), strings.EqualFold(by, "header:User-Agent"):
		return g.decisionLog
	}
	return true
}

// isMCP reports whether the entry was read as MCP when it was live.
func isMCP(entry *accesslog.Entry) bool {
	return entry.Decision != nil && entry.Decision.Call != "" && entry.Decision.Call != decisionlog.CallRPC
}
