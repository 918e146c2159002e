package cors

import (
	"hash/maphash"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/botbudget/botbudget/middleware/internal/memo"
	"github.com/botbudget/botbudget/middleware/internal/route"
)

const (
	places = 4096
	// An origin is remembered for as long as a browser may keep a preflight's answer. Consent
	// lets a request in, so it is kept for less.
	originLife, consentLife = 24 * time.Hour, time.Hour
	// largestConsent bounds its values, which often repeat the caller's.
	largestConsent = 1 << 10
)

// A Memory holds what the application's answers have allowed: up to 4,096 origins, and as many
// preflights. It is safe for concurrent use.
type Memory struct {
	now func() time.Time
	// The keys are hashes under seed, so no caller's text is kept, and none can aim at another's.
	seed     maphash.Seed
	origins  *memo.Table[uint64, time.Time]
	consents *memo.Table[uint64, givenConsent]
}

type givenConsent struct {
	fields Consent
	at     time.Time
}

// NewMemory returns a Memory that has seen nothing.
func NewMemory(now func() time.Time) *Memory {
	return &Memory{
		now: now, seed: maphash.MakeSeed(),
		origins: memo.New[uint64, time.Time](places), consents: memo.New[uint64, givenConsent](places),
	}
}

// Learn notes what the application's answer to r allows.
func (m *Memory) Learn(r *http.Request, h http.Header, status int) {
	allowed := h[allowOrigin]
	if len(allowed) != 1 {
		return
	}
	if allowed[0] == r.Header.Get("Origin") && h.Get(allowCredentials) == "true" {
		m.origins.Put(m.originKey(r), m.now())
	}
	if route.IsPreflight(r) && status/100 == 2 {
		m.consents.Put(m.preflightKey(r), givenConsent{consentIn(h), m.now()})
	}
}

// consentIn returns nil for one that is too large.
func consentIn(h http.Header) Consent {
	c, size := Consent{}, 0
	for _, name := range []string{allowOrigin, allowCredentials, allowMethods, allowHeaders} {
		if value := strings.Join(h[name], ", "); value != "" {
			c[name] = []string{strings.Clone(value)}
			size += len(value)
		}
	}
	if size > largestConsent {
		return nil
	}
	return c
}

func (m *Memory) allowsCredentials(r *http.Request) bool {
	at, found := m.origins.Get(m.originKey(r))
	return found && m.now().Sub(at) < originLife
}

func (m *Memory) consent(preflight *http.Request) Consent {
	given, found := m.consents.Get(m.preflightKey(preflight))
	if !found || m.now().Sub(given.at) >= consentLife {
		return nil
	}
	return given.fields
}

func (m *Memory) originKey(r *http.Request) uint64 {
	return maphash.String(m.seed, r.Host+"\n"+r.Header.Get("Origin"))
}

func (m *Memory) preflightKey(r *http.Request) uint64 {
	asked := slices.Concat([]string{r.Host, r.URL.RequestURI()}, r.Header["Origin"], r.Header[requestMethod], r.Header[requestHeaders])
	return maphash.String(m.seed, strings.Join(asked, "\n"))
}
