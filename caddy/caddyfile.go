package caddybudget

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"

	"github.com/botbudget/botbudget/internal/service"
	"github.com/botbudget/botbudget/internal/socket"
)

// parseDirective reads
//
//	botbudget [MATCHER] FILE {
//		redis URL
//		state FILE|off
//		decision_log FILE|-
//		admin ADDR
//		admin_host NAME...
//	}
//
// A lone argument is the file, where Caddy would take one that starts with "/" for a matcher.
func parseDirective(h httpcaddyfile.Helper) ([]httpcaddyfile.ConfigValue, error) {
	h.Next()
	arguments := h.CountRemainingArgs()
	if arguments != 1 && arguments != 2 {
		return nil, h.Err("name one policy file, as in: botbudget /etc/caddy/botbudget.yaml")
	}
	var matchers caddy.ModuleMap
	if arguments == 2 {
		found, isMatcher, err := h.MatcherToken()
		if err != nil {
			return nil, err
		}
		if !isMatcher {
			return nil, h.Errf("%q is no matcher, and a site has one policy file", h.Val())
		}
		matchers = found
	}

	h.NextArg()
	handler := &Handler{Policy: besideCaddyfile(h.Dispenser, h.Val())}
	// Loading reports a file that is missing. It may exist where the config will run.
	if info, err := os.Stat(caddy.NewReplacer().ReplaceKnown(handler.Policy, "")); err == nil {
		handler.PolicyModified = info.ModTime().UTC()
	}
	for h.NextBlock(0) {
		if err := handler.parseSetting(h.Dispenser); err != nil {
			return nil, err
		}
	}
	return h.NewRoute(matchers, handler), nil
}

func (s *Settings) parseSetting(d *caddyfile.Dispenser) error {
	setting, values := d.Val(), d.RemainingArgs()
	if setting == "admin_host" && len(values) > 0 {
		s.AdminHosts = append(s.AdminHosts, values...)
		return nil
	}
	field, known := map[string]*string{
		"redis": &s.Redis, "state": &s.State, "decision_log": &s.DecisionLog, "admin": &s.Admin, "admin_host": nil,
	}[setting]
	switch {
	case !known:
		return d.Errf("botbudget has no setting %q; use redis, state, decision_log, admin or admin_host", setting)
	case len(values) != 1 || values[0] == "":
		return d.Errf("%s takes one value", setting)
	case *field != "":
		return d.Errf("%s is given twice", setting)
	}
	*field = withPathResolved(d, setting, values[0])
	return nil
}

// withPathResolved returns a setting's value, with any path in it beside the Caddyfile.
func withPathResolved(d *caddyfile.Dispenser, setting, value string) string {
	socketPath, _ := socket.Path(value) // listening reports a bad one
	switch {
	case setting == "state" && value != service.NoFile, setting == "decision_log" && value != stdout:
		return besideCaddyfile(d, value)
	case setting == "admin" && socketPath != "":
		return "unix:" + besideCaddyfile(d, socketPath)
	}
	return value
}

// besideCaddyfile makes a relative path start at the Caddyfile's folder, as "import" does.
// "caddy reload" need not run in the server's working directory.
func besideCaddyfile(d *caddyfile.Dispenser, path string) string {
	if filepath.IsAbs(path) || strings.HasPrefix(path, "{") {
		return path
	}
	folder, _ := filepath.Abs(filepath.Dir(d.File())) // if that fails, the path stays relative
	return filepath.Join(folder, path)
}
