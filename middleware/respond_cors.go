package middleware

import (
	"github.com/botbudget/botbudget/middleware/internal/cors"
	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/route"
	"github.com/botbudget/botbudget/signature"
)

// CORS says which web pages may read a refusal. Any may, if its request had no cookies or
// other credentials of the browser's. With them, a page may if it is from one of
// Config.Origins, or from an origin that the answers of [Middleware.Handler]'s handler have
// allowed credentials in the last day. What a handler further out has allowed or turned
// down stands.
type CORS struct {
	_ [0]func()

	// Origins lists further origins, such as "https://app.example.com". List only those that
	// may send the service any request: if a preflight from one is refused, it is answered
	// with consent, so that the request itself is decided.
	Origins []string
	// Disabled adds no CORS fields. It is for a proxy in front that adds its own to every
	// answer, since browsers reject two.
	Disabled bool
}

func (c *compiler) setCORS() {
	given, at := c.cfg.CORS, fault.At("CORS")
	if given.Disabled {
		if len(given.Origins) > 0 {
			c.faults.Add(at.Field("Origins"), "set", "remove it, since CORS is disabled")
		}
		return
	}
	c.cors = new(cors.Policy)
	for _, text := range c.cfg.Origins {
		if origin, err := signature.NormalizeOrigin(text); err == nil { // its faults are reported for signatures
			c.cors.Own = append(c.cors.Own, origin)
		}
	}
	for i, text := range given.Origins {
		origin, err := signature.NormalizeOrigin(text)
		if err != nil {
			c.faults.Add(at.Field("Origins").Index(i), fault.Text(text), err.Error())
		}
		c.cors.Listed = append(c.cors.Listed, origin)
	}
}

// consent returns what a refused preflight is answered with in place of its refusal, or nil.
func (a *Admission) consent() cors.Consent {
	if !route.IsPreflight(a.arrived) {
		return nil
	}
	return a.policy.cors.Consent(a.arrived, a.m.corsSeen)
}
