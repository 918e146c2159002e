package forwardauth

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/botbudget/botbudget/middleware"
)

func TestShadowModeRefusesNobody(t *testing.T) {
	shadow := func(text string) *rig {
		cfg := policy(t, text)
		cfg.Mode = middleware.Shadow
		return newRig(t, cfg)
	}
	g := shadow("trusted_proxies: [10.0.0.1]\n")
	w := g.ask(question("GET", "/"))
	assert.Equal(t, 200, w.Code)
	assert.Equal(t, "T2", w.Header().Get("Botbudget-Tier"))
	assert.Zero(t, g.decided.Load(), "an untrusted peer spends nobody's budget")
	assert.Equal(t, "127.0.0.1", g.UntrustedProxy())
	g.clock.Step(remembered)
	assert.Empty(t, g.UntrustedProxy())

	unreadable := question("GET", "/admin/%zz")
	assert.Equal(t, 200, shadow("").ask(unreadable).Code)
	guarded := shadow("guards: [{name: g, when: {path: [/admin/**]}, deny: true, mode: enforce}]\n")
	assert.Equal(t, 400, guarded.ask(unreadable).Code)
}

func TestAStrangerIsNotTakenForTheProxy(t *testing.T) {
	g := newRig(t, policy(t, ""))
	g.ask(question("GET", "/"))
	stranger := question("GET", "/")
	stranger.RemoteAddr = "203.0.113.1:1"
	assert.Equal(t, 403, g.ask(stranger).Code)
	assert.Empty(t, g.UntrustedProxy())
}
