package pass

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/page"
)

// A Visit is what one request has of a pass, under a policy that issues them. Nested
// middlewares share it.
type Visit struct {
	// Pass is the zero Pass if the request has no valid one.
	Pass Pass
	// Departure is how the browser first asked, if the page for people has just reloaded itself.
	Departure page.Departure

	office *Office
	now    time.Time
	// cookie is the Set-Cookie field, once it has been made.
	cookie atomic.Pointer[string]
}

// Visit reads r's pass.
func (o *Office) Visit(r *http.Request, now time.Time) *Visit {
	return &Visit{Pass: o.Read(r.Header["Cookie"], now), office: o, now: now}
}

// Counts reports whether the request has a pass that counts.
func (v *Visit) Counts() bool { return v.Pass.Counts(v.now) }

// Resolve implements [identity.Resolver].
func (v *Visit) Resolve(context.Context, identity.Request) (identity.Identity, error) {
	if !v.Counts() {
		return identity.Identity{}, identity.ErrNoMatch
	}
	return identity.Identity{Tier: identity.TierVisitor, Subject: v.Pass.ID, Issuer: v.Pass.Issuer}, nil
}

// Due reports whether the browser that sent r needs a pass, or has one that is to be renewed. A
// new one must not replace one that it withheld.
func (v *Visit) Due(r *http.Request) bool {
	return v.Pass.Stale || v.Pass.ID == "" && !page.WithholdsPass(r)
}

// GiveAtOnce sets a pass that already counts, for a browser that is sent straight back. Replicas'
// clocks may differ by a second.
func (v *Visit) GiveAtOnce(h http.Header, r *http.Request, addr netip.Addr) {
	h["Set-Cookie"] = append(slices.Clip(h["Set-Cookie"]), SetCookie(r, v.office.Issue(addr, v.now.Add(-Delay-time.Second))))
}

// Give sets the cookie on the answer to r, which came from addr. It gives one pass, however
// often it is called.
func (v *Visit) Give(h http.Header, r *http.Request, addr netip.Addr) {
	var text string
	if v.Pass.ID == "" {
		text = v.office.Issue(addr, v.now)
	} else {
		text = v.office.Renew(&v.Pass, v.now)
	}
	v.cookie.CompareAndSwap(nil, new(SetCookie(r, text)))
	if cookie := *v.cookie.Load(); !slices.Contains(h["Set-Cookie"], cookie) {
		h["Set-Cookie"] = append(slices.Clip(h["Set-Cookie"]), cookie)
	}
}
