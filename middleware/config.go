package middleware

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/pass"
	"github.com/botbudget/botbudget/problem"
)

// A Mode says whether refusals are carried out.
type Mode string

const (
	// Shadow moves every budget as Enforce would, but serves all requests and
	// sends no RateLimit fields.
	Shadow Mode = "shadow"
	// Enforce refuses requests that are over budget.
	Enforce Mode = "enforce"
)

// Config configures [New]. Only Mode is required; every other zero value is a
// safe default. New keeps a copy of what it needs.
type Config struct {
	_ [0]func()

	// Mode is Shadow or Enforce. There is no default.
	Mode Mode
	// Origins lists the service's public origins, such as
	// "https://api.example.com". A signature counts only if it was made for one
	// of them, so without any no signature verifies.
	Origins []string
	// TrustedProxies lists the peers whose ClientIPHeader is believed: CIDR
	// prefixes, addresses, or "unix" for peers on a Unix socket.
	TrustedProxies []string
	// ClientIPHeader names the one header that carries the client address.
	// Empty means X-Forwarded-For.
	ClientIPHeader string

	// InternalTokens are the values of Botbudget-Internal-Token that mark the
	// service's own calls, each of at least 16 bytes. List two to rotate. The
	// header is always removed before the handler.
	InternalTokens []string
	// Account finds the account that a request's API key or session belongs to.
	// It returns the zero Account if there is none. It must check the credential:
	// an unchecked one lets callers mint budgets. An error means that the
	// service could not tell. It is logged, and the request goes on to the next
	// resolver; if it is then refused, see [ReasonLookupFailed].
	Account func(r *http.Request) (Account, error)
	// AccountByID finds an account without a request, for [Middleware.Caller] and
	// for replay. It returns the zero Account if there is none. If it is nil, an
	// account is taken to be in its default tier, with no Org or Quotas.
	AccountByID func(id string) (Account, error)
	// Accounts recognises users by their tokens, or by asking the application.
	Accounts Accounts
	// Signatures configures Web Bot Auth.
	Signatures Signatures
	// Crawlers configures the verification of crawlers.
	Crawlers Crawlers
	// Networks says which anonymous callers are in hosting networks.
	Networks Networks
	// Resolvers adds the application's own ways of recognising a caller.
	Resolvers []Resolver
	// VisitorSecrets turns on passes: a signed cookie that gives an anonymous browser
	// the visitor tier, with a budget of its own. Each has at least 32 bytes. The first
	// signs and all are accepted, so list two to rotate. [AutoSecret] may be one.
	VisitorSecrets []string
	// DNS resolves every name that the middleware looks up. Nil means
	// net.DefaultResolver.
	DNS *net.Resolver
	// RangeClient fetches the address lists of crawlers and networks. Nil means
	// a default client.
	RangeClient *http.Client

	// Tiers changes built-in tiers and defines new ones.
	Tiers map[identity.Tier]Tier
	// Routes gives classes of requests rules of their own.
	Routes []Route
	// Guards add exemptions, denials and limits to whichever route a request is on.
	Guards []Guard
	// DisableBuiltInRoutes turns off any of "robots", "acme-challenge",
	// "preflight", "assets" and "mcp-housekeeping".
	DisableBuiltInRoutes []string
	// MCPPaths holds globs for the paths that serve the Model Context Protocol. A
	// request there has an operation, which is read from a body of up to 4 MiB, and
	// is refused in JSON-RPC.
	MCPPaths []string

	// Capacity bounds the requests that are worked on at once.
	Capacity Capacity

	// Store holds the budgets. Nil means this process's memory, which a restart empties,
	// so a policy with a monthly quota must name one.
	Store limiter.Store
	// StoreTimeout is the deadline of one call to Store. Zero means 50ms.
	StoreTimeout time.Duration
	// StoreFallback is what happens while Store fails. Empty means FallbackLocal.
	StoreFallback Fallback
	// MaxCallers caps the callers held in this process's memory, unless Store has a cap
	// of its own. Zero means the default of [limiter.MemoryConfig].
	MaxCallers int

	// LegacyHeaders adds RateLimit-Limit, -Remaining and -Reset.
	LegacyHeaders bool
	// XHeaders adds X-RateLimit-Limit, -Remaining and -Reset. This reset is a
	// Unix time, as most clients of these fields expect.
	XHeaders bool
	// CORS says which web pages may read a refusal. A browser hides a refused preflight, so one
	// gets consent if the handler consented to the same in the last hour.
	CORS CORS
	// SignupURL is where a refused caller's user can get an account.
	SignupURL string
	// RefusalBody replaces the body of a refusal. The status and the other
	// header fields stay. Nil means a page for a browser's navigation, and otherwise
	// the problem as JSON. MCP, gRPC and Connect callers are always answered in their
	// own protocols.
	RefusalBody func(r *http.Request, p problem.Details) (contentType string, body []byte)

	// RefusalPage replaces that page with an [html/template]. It is given .Title,
	// .Message and .Advice, which are the built-in page's words, and .Status, .Code,
	// .Wait in seconds, .Reloads, .CookiesOff, .Sent and .SignupURL.
	RefusalPage string

	// Observe gets every Decision once, when the request is refused or its
	// handler has returned. It runs on the request's goroutine, so keep it quick.
	// [Observers] combines several.
	Observe Observer
	// Notify gets each [Event], in the background and one at a time. If it returns an error,
	// it is called again after growing pauses, for about a day. It must return when ctx
	// ends, which is after 15 s. [Webhook] makes one that posts to a URL.
	Notify func(ctx context.Context, e Event) error
	// KnownGood reports whether the application knows a request to be legitimate
	// by other means, such as an office address. It only sets Decision.KnownGood,
	// so that reports can show how much good traffic lands in T2.
	KnownGood func(r *http.Request) bool
	// Logger gets warnings and changes of state. Nil means slog.Default().
	Logger *slog.Logger
	// Now is the clock. Nil means time.Now.
	Now func() time.Time
}

// AutoSecret stands, among Config.VisitorSecrets, for one that is made once and kept in the Store,
// which must be a [limiter.SecretStore]. With no Store it lasts as long as the Middleware.
const AutoSecret = pass.Auto

// A Fallback is what limits callers while the Store fails.
type Fallback string

const (
	// FallbackLocal holds each caller to its own limits in this process's
	// memory. Calendar quotas go on from the last figure that it saw, and other
	// shared limits are not enforced.
	FallbackLocal Fallback = "local"
	// FallbackNone limits nobody.
	FallbackNone Fallback = "none"
)

// Validate reports the faults that [New] would, without starting anything. It lets a
// monthly quota pass with no Store, since that may be set later.
func (c Config) Validate() error {
	_, err := compile(c, new(identify.Lookups), nil)
	return err
}

// Warnings returns what is allowed but surely not meant, such as a guard that can
// never match. [New] and [Middleware.Reload] log them.
func (c Config) Warnings() []error {
	p, _ := compile(c, new(identify.Lookups), nil)
	return p.warnings
}
