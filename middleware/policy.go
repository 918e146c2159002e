package middleware

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/advertise"
	"github.com/botbudget/botbudget/middleware/internal/budget"
	"github.com/botbudget/botbudget/middleware/internal/cachepolicy"
	"github.com/botbudget/botbudget/middleware/internal/cors"
	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/ledger"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/page"
	"github.com/botbudget/botbudget/middleware/internal/pass"
	"github.com/botbudget/botbudget/middleware/internal/refusal"
	"github.com/botbudget/botbudget/middleware/internal/request"
	"github.com/botbudget/botbudget/middleware/internal/route"
	"github.com/botbudget/botbudget/middleware/internal/users"
	"github.com/botbudget/botbudget/middleware/internal/when"
	"github.com/botbudget/botbudget/problem"
)

// A policy is a Config, checked and compiled. It never changes once built.
type policy struct {
	// users is nil unless the policy has Accounts.
	users   *users.Users
	callers *identify.Identifier
	// tiers is sorted by name. A caller's TierIndex and a class's rules follow it.
	tiers []*tier
	table route.Table
	// classes is in the order to show them, and the table's routes index it.
	classes []*class
	guards  []*guard
	sets    limits.Sets
	// sparesAccounts and sparesVisitors say, by a guard's name, that it never applies to that tier.
	sparesAccounts, sparesVisitors map[string]bool
	// mcpPaths is nil if there are none, and housekeeping if that class is off.
	mcpPaths     *when.Condition
	housekeeping *class
	// callPicksRoute says that the body of an MCP request can decide its route, and callExempts
	// that it can put it on an exempt one.
	callPicksRoute, callExempts bool
	// hasLLM says that some route calls a language model.
	hasLLM bool
	// passes is nil unless the policy issues them.
	passes       *pass.Office
	capacity     Capacity
	mode         Mode
	checkReplays bool

	cors        *cors.Policy
	printer     *refusal.Printer
	pages       *page.Printer
	fieldStyle  advertise.Style
	signupURL   string
	refusalBody func(*http.Request, problem.Details) (string, []byte)

	observe   Observer
	notify    func(context.Context, Event) error
	knownGood func(*http.Request) bool
	now       func() time.Time
	warnings  fault.List
	origins   []string
	// needsStore has the faults of a Config whose Store is still nil when it is put in force.
	needsStore fault.List
}

// plans returns the limits of every tier on every route, and those of the guards.
func (p *policy) plans() []*limits.Plan {
	var plans []*limits.Plan
	for _, cl := range p.classes {
		for _, rule := range cl.rules {
			plans = append(plans, rule.limits)
		}
	}
	for _, g := range p.guards {
		plans = append(plans, g.limits)
	}
	return plans
}

// A class is a route, with the rules of every tier on it.
type class struct {
	route.Route
	name  string
	match []string
	// when is nil unless a condition selects the route.
	when               *when.Condition
	closedTo           string // Deny, in words
	builtIn            bool
	ignoresErrorBodies bool
	llm                bool
	estimate           func(*http.Request) int64
	rules              []*rule
}

// estimateOf returns the cost to reserve. One above every quota stays above it.
func (cl *class) estimateOf(req *request.Request) int64 {
	if cl.estimate == nil {
		return cl.Cost
	}
	if cost := req.Estimate(cl.name, cl.estimate); cost > 0 {
		return min(cost, limiter.MaxQuota+1)
	}
	return cl.Cost
}

// A rule is what holds for one tier on one class.
type rule struct {
	class  *class
	limits *limits.Plan
	// waived means that the route lifts the limits for canonical paths.
	waived bool
	// countsAssets says that the policy has written limits here, other than those of the
	// anonymous tiers, so that the class of assets must not take a request away.
	countsAssets bool
	// onlyAdds says that a label leads to the route, which is in shadow mode while the
	// tier's own limits are enforced.
	onlyAdds bool
	// retries is nil if the class has no retry budget.
	retries  *budget.RetryRule
	inFlight int
	cache    cachepolicy.Plan
	// guards holds those that can apply, in order.
	guards []*guardRule

	// These say what is in shadow mode: the route, capacity, and the whole policy as well
	// as the route. Trying a route must not open a way round the rest of the policy.
	trial, capacityOnTrial, policyOnTrial bool
}

// inForce returns the limits of a request with a canonical path.
func (r *rule) inForce() *limits.Plan {
	if r.waived {
		return limits.None
	}
	return r.limits
}

// modeOf returns the mode of a route or a guard for one tier.
func modeOf(own, ofTier, ofPolicy Mode) Mode {
	if ofTier == Shadow {
		return Shadow
	}
	return cmp.Or(own, ofTier, ofPolicy)
}

// A compiler turns a Config into a policy, noting every fault on the way.
type compiler struct {
	*policy
	cfg         Config
	faults      fault.List
	classByName map[string]*class
	guardNames  map[string]bool
	monthly     map[string]bool
	// These hold the conditions of the routes and the guards that leave nothing to later ones.
	finalRoutes, finalGuards when.Index
}

// compile takes a nil keeper for a policy that is only being checked.
func compile(cfg Config, lookups *identify.Lookups, keeper *pass.Keeper) (*policy, error) {
	c := &compiler{cfg: cfg, monthly: monthlyBuckets(&cfg), classByName: map[string]*class{}, guardNames: map[string]bool{}, policy: &policy{
		sets:         limits.NewSets(),
		mode:         cfg.Mode,
		checkReplays: cfg.Signatures.CheckReplays,
		printer:      refusal.NewPrinter(),
		fieldStyle:   advertise.Style{Legacy: cfg.LegacyHeaders, X: cfg.XHeaders},
		signupURL:    cfg.SignupURL,
		refusalBody:  cfg.RefusalBody,
		observe:      cfg.Observe,
		notify:       cfg.Notify,
		knownGood:    cfg.KnownGood,
		now:          cfg.clock(),
	}}
	c.checkSettings()
	c.setPasses(keeper)
	c.pages = page.NewPrinter(&c.faults, fault.At("RefusalPage"), cfg.RefusalPage)
	c.setCORS()
	c.setCapacity()
	c.addTiers()
	c.callers = identify.New(&c.faults, c.identitySpec(lookups.Users), lookups)
	c.addRoutes()
	c.addMCP()
	c.addGuards()
	for i, t := range c.tiers {
		t.quotaCheck = c.newQuotaCheck(i)
	}
	return c.policy, c.faults.Err()
}

func (c Config) clock() func() time.Time {
	if c.Now == nil {
		return time.Now
	}
	return c.Now
}

func (c *compiler) checkSettings() {
	cfg := &c.cfg
	if cfg.Mode != Shadow && cfg.Mode != Enforce {
		c.faults.Add(fault.At("Mode"), fault.Text(cfg.Mode), `use "shadow" to only observe, or "enforce" to refuse`)
	}
	if cfg.StoreTimeout < 0 {
		c.faults.Add(fault.At("StoreTimeout"), cfg.StoreTimeout.String(), "use a positive duration, or leave it out for 50ms")
	}
	if f := cfg.StoreFallback; f != "" && f != FallbackLocal && f != FallbackNone {
		c.faults.Add(fault.At("StoreFallback"), fault.Text(f), `use "local" or "none"`)
	}
	if cfg.MaxCallers < 0 {
		c.faults.Add(fault.At("MaxCallers"), fault.Number(cfg.MaxCallers), "use a positive number, or leave it out")
	}
	if cfg.SignupURL != "" && !isWebURL(cfg.SignupURL) {
		c.faults.Add(fault.At("SignupURL"), fault.Text(cfg.SignupURL), "use an absolute URL, such as https://example.com/signup")
	}
}

func isWebURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && (u.Scheme == "https" || u.Scheme == "http")
}

func (c *compiler) setPasses(keeper *pass.Keeper) {
	at := fault.At("VisitorSecrets")
	c.passes = pass.NewOffice(&c.faults, at, c.cfg.VisitorSecrets, keeper)
	_, keepsSecrets := c.cfg.Store.(limiter.SecretStore)
	if slices.Contains(c.cfg.VisitorSecrets, AutoSecret) && c.cfg.Store != nil && !keepsSecrets {
		c.faults.Add(at, AutoSecret, "the Store is not a limiter.SecretStore; give a secret of your own, or use a store that is")
	}
}

func (c *compiler) setCapacity() {
	given, at := c.cfg.Capacity, fault.At("Capacity")
	if given.Wait != nil {
		given.Wait = new(*given.Wait)
		if wait := *given.Wait; wait < 0 || wait > time.Minute {
			c.faults.Add(at.Field("Wait"), wait.String(), "use a duration from 0s to 1m, or leave it out")
		}
	}
	if given.InFlight != AutoInFlight {
		c.checkInFlight(at, given.InFlight)
	}
	if given.InFlight == 0 && (given.Wait != nil || given.Mode != "") {
		c.faults.Add(at.Field("InFlight"), "0", "use auto, or say how many requests the service can work on at once")
	}
	c.checkModeOverride(at.Field("Mode"), given.Mode)
	c.capacity = given
}

func (c *compiler) checkInFlight(owner fault.Path, n int) {
	const most = 1_000_000
	if n < 0 || n > most {
		c.faults.Add(owner.Field("InFlight"), fault.Number(n), "use a whole number from 1 to "+fault.Number(most)+", or leave it out")
	}
}

func (c *compiler) checkModeOverride(at fault.Path, mode Mode) {
	if mode != "" && mode != Shadow && mode != Enforce {
		c.faults.Add(at, fault.Text(mode), `use "shadow" or "enforce", or leave it out`)
	}
}

// checkLimits checks the Limits field of owner, for callers in the given groups.
func (c *compiler) checkLimits(owner fault.Path, list []Limit, groups limits.GroupSet) {
	at := owner.Field("Limits")
	limits.Check(&c.faults, at, list, groups)
	for i, l := range list {
		if l.Resets != "" && !ledger.KeepsPeriods(c.cfg.Store) {
			c.faults.Add(at.Index(i).Field("Resets"), fault.Text(l.Resets), "the Store is not a limiter.PeriodStore; use a window, or a store that is")
		}
		if l.Resets == Month && c.cfg.Store == nil {
			c.needsStore.Add(at.Index(i).Field("Resets"), fault.Text(l.Resets), "with no Store, every restart would refill the month; "+
				"set Store to filestore.Open's, to Redis with redisstore.Open, or to limiter.NewMemory's if it may be forgotten")
		}
		if len(l.NotifyAt) > 0 && !ledger.KeepsBills(c.cfg.Store) {
			c.faults.Add(at.Index(i).Field("NotifyAt"), "set", "the Store is not a limiter.BillingStore; remove it, or use a store that is")
		}
	}
}
