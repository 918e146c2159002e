package middleware

import (
	"net/http"
	"strings"

	"github.com/pquerna/cachecontrol/cacheobject"

	"github.com/botbudget/botbudget/problem"
)

// advertise adds the RateLimit fields. Every number comes from a limit that is
// being enforced, so there are none unless the store itself answered.
func (x *exchange) advertise(h http.Header) {
	if x.decision.Degraded || len(x.set.limits) == 0 {
		return
	}
	policies := x.set.field
	if x.decision.Reason == ReasonRetry {
		policies += ", " + problem.FormatPolicies([]problem.Policy{{Name: retryFloor.Name, Quota: retryFloor.Quota, Window: retryFloor.Window}})
	}
	x.response.addField(h, 0, "Ratelimit-Policy", policies)
	if x.states == nil {
		return
	}
	l, state := x.set.limits[x.named], x.states[x.named]
	left := problem.Limit{Name: l.Name, Remaining: state.Remaining, Reset: state.Reset}
	if x.decision.Reason != "" {
		left.Reset = x.decision.Wait
	}
	x.response.addField(h, 1, "Ratelimit", left.String())

	if x.policy.legacyHeaders {
		setTriple(h, "RateLimit-", l.Quota, left.Remaining, problem.Seconds(left.Reset))
	}
	if x.policy.xHeaders {
		setTriple(h, "X-RateLimit-", l.Quota, left.Remaining, roundUp(x.decision.Time.Add(left.Reset)).Unix())
	}
}

// addField adds a member to a List field, keeping any that the handler set. The
// key must be canonical.
func (w *response) addField(h http.Header, slot int, key, value string) {
	if existing := h[key]; existing != nil {
		h[key] = append(existing[:len(existing):len(existing)], value)
		return
	}
	w.values[slot] = value
	h[key] = w.values[slot : slot+1 : slot+1]
}

func setTriple(h http.Header, prefix string, quota, remaining, reset int64) {
	h.Set(prefix+"Limit", number(quota))
	h.Set(prefix+"Remaining", number(remaining))
	h.Set(prefix+"Reset", number(reset))
}

// sharedCachesMayStore reports whether a response is marked so that a shared
// cache could show one caller's numbers to another.
func sharedCachesMayStore(h http.Header) bool {
	for _, key := range [...]string{"Cache-Control", "Cdn-Cache-Control", "Surrogate-Control"} {
		if h[key] == nil {
			continue
		}
		cc, err := cacheobject.ParseResponseCacheControl(strings.Join(h[key], ","))
		if err != nil {
			return true
		}
		if !cc.NoStore && (!cc.PrivatePresent || len(cc.Private) > 0) && (cc.Public || cc.SMaxAge > 0 || cc.MaxAge > 0) {
			return true
		}
	}
	return h["Cache-Control"] == nil && h["Expires"] != nil && h.Get("Expires") != "0" || h["X-Accel-Expires"] != nil
}
