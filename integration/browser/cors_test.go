//go:build unix

package browser_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv"
)

// fetch returns what a script learns of an answer: its status, its wait and its words.
func (b *tab) fetch(url, options string) string {
	return b.evaluate(fmt.Sprintf(`fetch(%q, %s).then(
		async r => [r.status, r.headers.get("Retry-After"), r.ok ? "" : (await r.json()).because].join("|"),
		e => e.name)`, url, options))
}

// allowing is an application with CORS of its own, for one origin.
func allowing(origin string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Origin") == origin {
			w.Header().Set("Access-Control-Allow-Origin", origin)
			w.Header().Set("Access-Control-Allow-Credentials", "true")
			w.Header().Set("Access-Control-Allow-Methods", "PUT")
		}
	}
}

func TestAScriptReadsARefusalFromAnotherOrigin(t *testing.T) {
	const (
		withCookies = `{credentials: "include"}`
		refusal     = "429|60|You have used up the minute limit of 1 request per minute."
	)
	app, stranger := serveElsewhere(t, noIcon), serveElsewhere(t, noIcon)
	api, b := serveOneAMinute(t, new(testenv.Clock), allowing(app)), openTab(t, settings{cookies: true})
	b.open(app)
	require.Equal(t, "200||", b.fetch(api, withCookies))
	for _, options := range []string{"{}", withCookies, `{method: "PUT", credentials: "include"}`} {
		assert.Equal(t, refusal, b.fetch(api, options), options)
	}

	b.open(stranger)
	assert.Equal(t, refusal, b.fetch(api, "{}"))
	assert.Equal(t, "TypeError", b.fetch(api, withCookies))
}
