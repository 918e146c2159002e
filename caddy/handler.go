package caddybudget

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"time"

	"github.com/caddyserver/caddy/v2"
)

// Handler holds the callers of the handlers after it to a policy. Handlers that name the same
// policy file share its budgets and its Settings, which one of them is enough to give.
type Handler struct {
	// Policy is the path of the policy, in YAML.
	Policy string `json:"policy"`
	// PolicyModified is when that file last changed. The Caddyfile sets it, because Caddy skips
	// the reload of a config that is the same as the one running.
	PolicyModified time.Time `json:"policy_modified,omitzero"`
	Settings

	app  *app
	site *site
}

// Settings are what the command takes as flags. Each string, and the path of the policy, may
// hold global placeholders such as {env.NAME}.
type Settings struct {
	// Redis is the URL of a Redis or Valkey server in which replicas share their budgets.
	Redis string `json:"redis,omitempty"`
	// State is the file that keeps quotas and blocks across restarts, or "off". Without Redis,
	// empty means a file in Caddy's data folder.
	State string `json:"state,omitempty"`
	// DecisionLog is a file that gets a JSON line for each request, or "-" for standard output.
	DecisionLog string `json:"decision_log,omitempty"`
	// Admin is where /metrics, /healthz and the status page are served: HOST:PORT or unix:PATH.
	Admin string `json:"admin,omitempty"`
	// AdminHosts are public DNS names that the status page is reached by, or "*" for any.
	AdminHosts []string `json:"admin_hosts,omitempty"`
}

// stdout is the DecisionLog that means standard output.
const stdout = "-"

func (s Settings) isZero() bool { return s.equal(Settings{}) }

func (s Settings) equal(other Settings) bool { return reflect.DeepEqual(s, other) }

// CaddyModule implements [caddy.Module].
func (*Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers." + name, New: func() caddy.Module { return new(Handler) }}
}

// Provision reads and checks the policy. It opens nothing else, so "caddy validate" works beside
// a running server.
func (h *Handler) Provision(ctx caddy.Context) error {
	if h.Policy == "" {
		return errors.New("name the policy file")
	}
	if err := h.expand(); err != nil {
		return err
	}
	loaded, err := ctx.App(name)
	if err != nil {
		return err
	}
	h.app = loaded.(*app)
	h.site, err = h.app.add(h)
	return err
}

// expand replaces placeholders, and makes the policy's path absolute. An empty placeholder is a
// fault: a replica that lacked its Redis would keep budgets of its own.
func (h *Handler) expand() (err error) {
	replacer := caddy.NewReplacer()
	values := []*string{&h.Policy, &h.Redis, &h.State, &h.DecisionLog, &h.Admin}
	for i := range h.AdminHosts {
		values = append(values, &h.AdminHosts[i])
	}
	for _, value := range values {
		*value, err = replacer.ReplaceOrErr(*value, true, true)
		if err != nil {
			return fmt.Errorf("a setting of botbudget: %w", err)
		}
	}
	h.Policy, err = filepath.Abs(h.Policy)
	return err
}
