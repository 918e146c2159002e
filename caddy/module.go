// Package caddybudget runs botbudget inside Caddy. Build it in with "xcaddy build --with", as
// docs/caddy.md shows, and write "botbudget FILE" in a site block.
//
// Caddy makes every module anew at a reload, and stops the old ones only once the new ones have
// started. So a [Handler] holds just its settings, an app gathers those of one Caddy config, and
// what must outlast a config belongs to the process: an engine for each store, and the admin
// addresses.
package caddybudget

import (
	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
)

// name is that of the directive, of the handler and of the app.
const name = "botbudget"

func init() {
	caddy.RegisterModule(new(Handler))
	caddy.RegisterModule(new(app))
	httpcaddyfile.RegisterDirective(name, parseDirective)
	// It stands where a proxy in front of the site would: before all that answers, rewrites or
	// asks for a password, and where it sees each answer's header as the caller will. Further in,
	// a deferred "header" could make a refusal, or a page that carries a pass, fit to be cached.
	httpcaddyfile.RegisterDirectiveOrder(name, httpcaddyfile.Before, "header")
}
