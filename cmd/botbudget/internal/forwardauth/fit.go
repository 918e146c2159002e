package forwardauth

import (
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

const (
	housekeepingRoute = "mcp-housekeeping"

	noAnswers = "auth sees no answers"
	noBodies  = "auth sees no bodies"
	noEnds    = "auth does not see when a request ends"
)

var builtInTiers = []identity.Tier{identity.TierAccount, identity.TierSigned, identity.TierCrawler, identity.TierVisitor, identity.TierAnonymous}

// A fitter takes out of a policy what needs bodies or answers.
type fitter struct {
	warnings []string
	// gone lists the routes that were taken out.
	gone []string
}

// fit returns the policy to enforce, and a warning for each way in which it does less
// than cfg says. cfg stays as it is.
func fit(cfg middleware.Config) (middleware.Config, []string) {
	f := &fitter{warnings: []string{
		noAnswers + " or bodies, so the retry budget is off, error bodies and reported costs are not read, " +
			"a signature that covers Content-Digest is not verified, and what looks like an asset is charged as one, even if it is a page",
	}}
	if len(cfg.TrustedProxies) == 0 {
		cfg.TrustedProxies = []string{"127.0.0.0/8", "::1", "unix"}
		f.warnings = append(f.warnings, "trusted_proxies is empty, so only proxies on loopback or a unix socket may ask")
	}
	if cfg.ClientIPHeader != "" && http.CanonicalHeaderKey(cfg.ClientIPHeader) != forField {
		cfg.ClientIPHeader = ""
		f.ignore("client_ip_header", "the proxy gives the address in "+forField+", and callers could write any other field")
	}
	if cfg.Capacity.InFlight != 0 {
		cfg.Capacity = middleware.Capacity{}
		f.ignore("capacity", noEnds+"; against a swarm, put require: pass on the costly routes")
	}
	if len(cfg.MCPPaths) > 0 {
		cfg.MCPPaths, f.gone = nil, []string{housekeepingRoute}
		f.ignore("mcp_paths", noBodies+", so MCP calls are charged and refused as plain requests")
	}
	cfg.Tiers = f.tiers(cfg.Tiers)
	cfg.Routes = f.routes(cfg.Routes)
	cfg.Guards = f.guards(cfg.Guards)
	return cfg, f.warnings
}

func (f *fitter) ignore(setting, why string) {
	f.warnings = append(f.warnings, setting+" is ignored: "+why)
}

// ignoreIf is for settings that do no harm where they are.
func (f *fitter) ignoreIf(set bool, setting string) {
	if set {
		f.ignore(setting, noAnswers)
	}
}

func isSet(c middleware.CacheDefaults) bool { return c.SMaxAge != 0 || c.StaleWhileRevalidate != 0 }

func (f *fitter) tiers(given map[identity.Tier]middleware.Tier) map[identity.Tier]middleware.Tier {
	tiers := maps.Clone(given)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		t, at := given[name], "tiers."+string(name)
		if t.InFlight > 0 {
			t.InFlight = 0
			f.ignore(at+".in_flight", noEnds)
		}
		f.ignoreIf(t.RetryRatio != nil, at+".retry_ratio")
		if !reflect.ValueOf(t.Cache).IsZero() {
			f.ignore(at+".cache", noAnswers+", and changes no request")
		}
		had := len(t.Limits) > 0
		if t.Limits = f.limits(at, t.Limits); had && t.Limits == nil && !slices.Contains(builtInTiers, name) {
			t.Unmetered = true
			f.warnings = append(f.warnings, at+" has no limits left, and is unmetered")
		}
		tiers[name] = t
	}
	return tiers
}

func (f *fitter) routes(given []middleware.Route) (kept []middleware.Route) {
	for _, r := range given {
		at := fmt.Sprintf("routes[%s]", r.Name)
		if slices.Contains(f.gone, r.Name) || f.needsOperation(r.When) {
			f.gone = append(f.gone, r.Name)
			f.ignore(at, noBodies+", and so no operation")
			continue
		}
		f.ignoreIf(r.LLM, at+".llm")
		r.LLM = false
		f.ignoreIf(r.HitCost != nil, at+".hit_cost")
		f.ignoreIf(isSet(r.Cache), at+".cache")
		r.Limits, r.Tiers = f.limits(at, r.Limits), maps.Clone(r.Tiers)
		for _, name := range slices.Sorted(maps.Keys(r.Tiers)) {
			t, at := r.Tiers[name], at+".tiers."+string(name)
			f.ignoreIf(isSet(t.Cache), at+".cache")
			t.Limits = f.limits(at, t.Limits)
			r.Tiers[name] = t
		}
		kept = append(kept, r)
	}
	return kept
}

func (f *fitter) guards(given []middleware.Guard) (kept []middleware.Guard) {
	for _, g := range given {
		at := fmt.Sprintf("guards[%s]", g.Name)
		if left := slices.DeleteFunc(slices.Clone(g.When.Route), f.isGone); len(left) > 0 {
			g.When.Route = left
		}
		if f.needsOperation(&g.When) {
			f.ignore(at, noBodies+", and so no operation")
			continue
		}
		had := len(g.Limits) > 0
		if g.Limits = f.limits(at, g.Limits); !had || g.Limits != nil {
			kept = append(kept, g)
		} else {
			f.warnings = append(f.warnings, at+" has no limits left, and protects nothing")
		}
	}
	return kept
}

func (f *fitter) isGone(route string) bool { return slices.Contains(f.gone, route) }

func (f *fitter) needsOperation(c *middleware.Condition) bool {
	return c != nil && (len(c.Operation) > 0 || slices.ContainsFunc(c.Route, f.isGone) || f.needsOperation(c.Not))
}

// limits drops those that would count the wrong thing: successes for failures, or all the
// people at one address for one form's value. It returns nil if that leaves none.
func (f *fitter) limits(owner string, given []middleware.Limit) (kept []middleware.Limit) {
	if len(given) == 0 {
		return given
	}
	inBody := func(by string) bool { return strings.HasPrefix(by, "form:") || strings.HasPrefix(by, "json:") }
	for _, l := range given {
		switch at := fmt.Sprintf("%s.limits[%s]", owner, l.Name); {
		case l.Unit == middleware.UnitFailures:
			f.ignore(at, noAnswers+", and so no failures; count requests instead")
		case l.Unit == middleware.UnitTokens:
			f.ignore(at, noAnswers+", and so no tokens; count requests instead")
		case slices.ContainsFunc(l.By, inBody):
			f.ignore(at, noBodies+", and so no form: or json: value; key it on addr instead")
		case slices.Contains(l.By, "request"):
			f.ignore(at, noBodies+", and so cannot tell one request from another")
		default:
			kept = append(kept, l)
		}
	}
	return kept
}
