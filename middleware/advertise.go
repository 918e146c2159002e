package middleware

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/pquerna/cachecontrol/cacheobject"

	"github.com/botbudget/botbudget/problem"
)

// limitFields holds a response's RateLimit fields, where they are not empty.
type limitFields struct {
	// values holds RateLimit-Policy and RateLimit, and backs their header slices.
	values [2]string
	legacy http.Header
}

// describeLimits fills in f. Every number comes from a limit that is being
// enforced, so there are none unless the store itself answered.
func (x *exchange) describeLimits(f *limitFields, format func(problem.Limit) string) {
	d := &x.decision
	if d.Degraded || len(x.set.limits) == 0 {
		return
	}
	f.values[0] = x.set.field
	if d.Reason == ReasonRetry {
		f.values[0] += ", " + problem.FormatPolicies([]problem.Policy{{Name: retryFloor.Name, Quota: retryFloor.Quota, Window: retryFloor.Window}})
	}
	if x.answered == 0 {
		return
	}
	l, state := x.set.limits[x.named], &x.states()[x.named]
	left := problem.Limit{Name: l.Name, Remaining: state.Remaining, Reset: state.Reset}
	if d.Reason != "" {
		left.Reset = d.Wait
	}
	f.values[1] = format(left)

	if x.policy.legacyHeaders || x.policy.xHeaders {
		f.legacy = http.Header{}
	}
	if x.policy.legacyHeaders {
		setTriple(f.legacy, "RateLimit-", l.Quota, left.Remaining, problem.Seconds(left.Reset))
	}
	if x.policy.xHeaders {
		setTriple(f.legacy, "X-RateLimit-", l.Quota, left.Remaining, roundUp(d.Time.Add(left.Reset)).Unix())
	}
}

// addTo adds the fields. The first two are Lists, so a handler's members stay.
func (f *limitFields) addTo(h http.Header) {
	fresh := len(h) == 0
	for i, key := range [...]string{"Ratelimit-Policy", "Ratelimit"} {
		switch {
		case f.values[i] == "":
		case fresh || h[key] == nil:
			h[key] = f.values[i : i+1 : i+1]
		default:
			h[key] = append(slices.Clip(h[key]), f.values[i])
		}
	}
	if f.legacy != nil {
		maps.Copy(h, f.legacy)
	}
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
