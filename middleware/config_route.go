package middleware

import (
	"net/http"

	"github.com/botbudget/botbudget/identity"
)

// A Route is a class of requests with rules of its own.
//
// Four classes are built in, so that enforcing does not break a website: "robots"
// (/robots.txt, exempt), "acme-challenge" (certificate renewal), "preflight" (CORS
// preflights) and "assets" (GET or HEAD of a static file). The last three each give
// a caller 600 requests a minute and 20,000 a day, apart from its other limits. A
// Route wins over assets, and over the first two only if a pattern names their
// paths. One that takes a built-in's name replaces it. "assets" lifts only built-in limits,
// the tier limits of anonymous callers and visitors, and their guards that name no path.
//
// A request in one of those three that is answered with a page or data is charged as a page
// afterwards. After three such from one endpoint, the caller pays up front there, and is refunded
// for a real asset. After 20, or its smallest quota, it does so everywhere. 65,536 such counts are
// kept, each until the page's limits have refilled and for at least ten minutes. Plain text passes
// for an asset, as do XML for .svg or .mpd, compressed JSON for .map, and a preflight's answer of up
// to 1 KiB with Access-Control-Allow-Methods or -Headers.
//
// With Config.MCPPaths, "mcp-housekeeping" takes the requests that keep a session
// going, so that a spent budget never strands one. It gives an anonymous caller or a
// visitor the same 600 and 20,000, and others ten times that. A Route wins over it only if its When
// spells out the Operation. One with its name needs no Match, and sets its rules.
type Route struct {
	_ [0]func()

	// Name labels the class in logs and metrics.
	Name string
	// Match holds [net/http.ServeMux] patterns; among all routes the most
	// specific wins. They match the cleaned path, with or without a trailing
	// slash. A request that some server would read as another path, say in another
	// letter case, is held to the routes of both. So //v1/scan, /v1/./scan, /x/../v1/scan,
	// /v1;a=1/scan, /v1\scan, /v1/scan., /v1/%2573can and /v1/scan.json are also /v1/scan.
	Match []string
	// When selects requests by more than their path. Routes that have it are tried
	// first, in order, and need no Match; if one has both, both must hold. A route that
	// is reached by a Header, a Query or a Kind displaces no other: the request is held to both.
	When *Condition

	// Exempt frees every caller from every limit. It never holds for a path
	// that cleaning would change, and neither does Unmetered.
	Exempt bool
	// Unmetered frees these tiers from every limit.
	Unmetered []identity.Tier
	// Deny refuses these kinds with 403, in every tier but internal.
	Deny []identity.Kind
	// Mode overrides Config.Mode. If the caller's Tier has a Mode too, Shadow wins.
	Mode Mode

	// Cost is what a request costs, until the handler calls [ReportCost]. Zero
	// means 1.
	Cost int64
	// Estimate computes a request's cost in place of Cost, which stands for any
	// result below 1. It runs before the request is admitted, so it must be
	// cheap, and if it reads the body it must put back one with the same bytes.
	Estimate func(r *http.Request) int64
	// LLM says that the route calls a language model. Limits with [UnitTokens] then hold an
	// estimate of the input and the request's output cap, and are charged the usage in the
	// answer. They refuse only such requests, unless no route has LLM.
	LLM bool
	// HitCost overrides the tier's [CachePolicy.HitCost].
	HitCost *int64
	// IgnoreRetries takes the route out of the retry budget.
	IgnoreRetries bool
	// IgnoreErrorBodies keeps an "error" in a 2xx answer from counting as a
	// failure, for routes that report on jobs or other things that can fail.
	IgnoreErrorBodies bool
	// Cache is the route's default Cache-Control.
	Cache CacheDefaults
	// Limits gives the route buckets of its own, in every metered tier. They
	// replace the tier's limits of each Per that they name, but for one that is By
	// something a caller chooses, which adds. The tier's limits on tokens stay unless these
	// count tokens too.
	Limits []Limit
	// Tiers holds what differs by tier. What it says of T2 holds for visitors too.
	Tiers map[identity.Tier]RouteTier
}

// A RouteTier is what holds for one tier on a [Route].
type RouteTier struct {
	_ [0]func()

	// Limits replaces the route's or the tier's limits of each Per that it names.
	Limits []Limit
	// Cache overrides the route's defaults, field by field.
	Cache CacheDefaults
}
