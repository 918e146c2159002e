package configfile

import (
	"strings"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// These tables are the whole schema. A key is one line here and one row in
// docs/configuration.md. Readers check a value's form only: its range is for
// Config.Validate, so that Go and YAML are held to the same rules.

func configKeys(c *middleware.Config) []field {
	return []field{
		key("Mode", &c.Mode, text),
		key("Origins", &c.Origins, list(text[string])),
		key("TrustedProxies", &c.TrustedProxies, trustedProxies),
		key("ClientIPHeader", &c.ClientIPHeader, text),
		key("InternalTokens", &c.InternalTokens, list(secret)),
		key("VisitorSecrets", &c.VisitorSecrets, visitorSecrets),
		key("Accounts", &c.Account, accounts(c)),
		key("Signatures", &c.Signatures, object(signatureKeys)),
		key("Crawlers", &c.Crawlers, object(crawlersKeys)),
		key("Networks", &c.Networks, networks),
		key("Tiers", &c.Tiers, mapOf[identity.Tier](object(tierKeys))),
		key("Routes", &c.Routes, list(object(routeKeys))),
		key("Guards", &c.Guards, list(object(guardKeys))),
		key("Capacity", &c.Capacity, object(capacityKeys)),
		key("DisableBuiltInRoutes", &c.DisableBuiltInRoutes, list(text[string])),
		key("MCPPaths", &c.MCPPaths, list(text[string])).named("mcp_paths"),
		key("Notify", &c.Notify, webhook),
		key("StoreTimeout", &c.StoreTimeout, duration),
		key("StoreFallback", &c.StoreFallback, text),
		key("MaxCallers", &c.MaxCallers, integer),
		key("LegacyHeaders", &c.LegacyHeaders, boolean),
		key("XHeaders", &c.XHeaders, boolean),
		key("CORS", &c.CORS, object(corsKeys)),
		key("SignupURL", &c.SignupURL, text),
		key("RefusalPage", &c.RefusalPage, pageFile),
	}
}

func corsKeys(c *middleware.CORS) []field {
	return []field{
		key("Origins", &c.Origins, list(text[string])),
		key("Disabled", &c.Disabled, boolean),
	}
}

func capacityKeys(c *middleware.Capacity) []field {
	return []field{
		key("InFlight", &c.InFlight, slots),
		key("Wait", &c.Wait, optional(duration)),
		key("Mode", &c.Mode, text),
	}
}

// slots reads auto, or a number.
func slots(v value) (int, bool) {
	if isAuto(v) {
		return middleware.AutoInFlight, true
	}
	const advice = "write auto, or a whole number from 1"
	if v.kind == scalar && !strings.ContainsAny(v.text, "0123456789") {
		return 0, v.fail(advice)
	}
	n, ok := inFlight(v)
	return n, ok && (n > 0 || v.fail(advice))
}

// inFlight refuses a zero, which reads as "none at all" and would mean "no bound".
func inFlight(v value) (int, bool) {
	return nonZero(integer[int], "use 1 or more, or leave it out for no bound")(v)
}

func signatureKeys(s *middleware.Signatures) []field {
	return []field{
		key("Operators", &s.Operators, list(object(operatorKeys))),
		key("MaxLifetime", &s.MaxLifetime, duration),
		key("PinnedOnly", &s.PinnedOnly, boolean),
		key("CheckReplays", &s.CheckReplays, boolean),
		key("InsecureAllowPrivate", &s.InsecureAllowPrivate, boolean),
		key("InsecureTestKeys", &s.InsecureTestKeys, boolean),
	}
}

func operatorKeys(o *identity.Operator) []field {
	return []field{
		key("URL", &o.URL, text),
		key("Tier", &o.Tier, text),
		key("Keys", &o.Keys, keysFile).named("keys_file"),
	}
}

func tierKeys(t *middleware.Tier) []field {
	return []field{
		key("Limits", &t.Limits, list(object(limitKeys))),
		key("Unmetered", &t.Unmetered, boolean),
		key("Mode", &t.Mode, text),
		key("InFlight", &t.InFlight, inFlight),
		key("RetryRatio", &t.RetryRatio, optional(fraction)),
		key("Cache", &t.Cache, object(cachePolicyKeys)),
	}
}

func limitKeys(l *middleware.Limit) []field {
	return []field{
		key("Name", &l.Name, text),
		key("Quota", &l.Quota, integer),
		key("Window", &l.Window, duration),
		key("Resets", &l.Resets, text),
		key("Per", &l.Per, text),
		key("By", &l.By, list(text[string])),
		key("Unit", &l.Unit, text),
		key("Statuses", &l.Statuses, list(integer[int])),
		key("Block", &l.Block, duration),
		key("NotifyAt", &l.NotifyAt, list(fraction)),
	}
}

func crawlersKeys(c *middleware.Crawlers) []field {
	return []field{
		key("Disabled", &c.Disabled, boolean),
		key("Extra", &c.Extra, list(object(crawlerKeys))),
	}
}

func crawlerKeys(c *identity.Crawler) []field {
	return []field{
		key("Name", &c.Name, text),
		key("Tokens", &c.Tokens, list(text[string])),
		key("Kind", &c.Kind, text),
		key("Domains", &c.Domains, list(text[string])),
		key("RangeURLs", &c.RangeURLs, list(text[string])).named("range_urls"),
		key("Ranges", &c.Ranges, list(prefix)),
	}
}

func routeKeys(r *middleware.Route) []field {
	return []field{
		key("Name", &r.Name, text),
		key("Match", &r.Match, list(text[string])),
		key("When", &r.When, optional(condition())),
		key("Exempt", &r.Exempt, boolean),
		key("Unmetered", &r.Unmetered, list(text[identity.Tier])),
		key("Deny", &r.Deny, list(text[identity.Kind])),
		key("Mode", &r.Mode, text),
		key("Cost", &r.Cost, nonZero(integer[int64], "use 1 or more; to make the route free, say exempt or unmetered")),
		key("LLM", &r.LLM, boolean),
		key("HitCost", &r.HitCost, optional(integer[int64])),
		key("IgnoreRetries", &r.IgnoreRetries, boolean),
		key("IgnoreErrorBodies", &r.IgnoreErrorBodies, boolean),
		key("Cache", &r.Cache, object(cacheDefaultsKeys)),
		key("Limits", &r.Limits, list(object(limitKeys))),
		key("Tiers", &r.Tiers, mapOf[identity.Tier](object(routeTierKeys))),
	}
}

func guardKeys(g *middleware.Guard) []field {
	return []field{
		key("Name", &g.Name, text),
		key("When", &g.When, condition()),
		key("Exempt", &g.Exempt, boolean),
		key("Deny", &g.Deny, boolean),
		key("Require", &g.Require, text),
		key("Limits", &g.Limits, list(object(limitKeys))),
		key("Mode", &g.Mode, text),
	}
}

func conditionKeys(c *middleware.Condition) []field {
	return []field{
		key("Path", &c.Path, anyOf[string]()),
		key("Method", &c.Method, anyOf[string]()),
		key("Host", &c.Host, anyOf[string]()),
		key("Query", &c.Query, globsByName()),
		key("Header", &c.Header, globsByName()),
		key("Addr", &c.Addr, filled(addresses)),
		key("Network", &c.Network, anyOf[string]()),
		key("Kind", &c.Kind, anyOf[identity.Kind]()),
		key("Tier", &c.Tier, anyOf[identity.Tier]()),
		key("Caller", &c.Caller, anyOf[string]()),
		key("Operation", &c.Operation, anyOf[string]()),
		key("Route", &c.Route, anyOf[string]()),
		key("Not", &c.Not, optional(condition())),
	}
}

func routeTierKeys(t *middleware.RouteTier) []field {
	return []field{
		key("Limits", &t.Limits, list(object(limitKeys))),
		key("Cache", &t.Cache, object(cacheDefaultsKeys)),
	}
}

func cachePolicyKeys(c *middleware.CachePolicy) []field {
	return []field{
		key("IgnoreNoCache", &c.IgnoreNoCache, boolean),
		key("DropQueryParams", &c.DropQueryParams, list(text[string])),
		key("MaxStale", &c.MaxStale, duration),
		key("HitCost", &c.HitCost, optional(integer[int64])),
	}
}

func cacheDefaultsKeys(c *middleware.CacheDefaults) []field {
	return []field{
		key("SMaxAge", &c.SMaxAge, duration).named("s_maxage"),
		key("StaleWhileRevalidate", &c.StaleWhileRevalidate, duration),
	}
}
