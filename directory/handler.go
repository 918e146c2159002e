package directory

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/botbudget/botbudget/internal/fresh"
	"github.com/botbudget/botbudget/signature"
)

const responseTag = "http-message-signatures-directory"

// HandlerConfig configures [NewHandler].
type HandlerConfig struct {
	_ [0]func()

	// Keys are the 1 to 32 keys whose public halves are published. To rotate,
	// publish the old and the new key together for at least MaxAge.
	Keys []*signature.PrivateKey

	// Hosts are the authorities, such as "agent.example", for which responses
	// are signed; any other gets the keys unsigned. Empty means whatever Host a
	// request names, which lets another site pass the signed keys off as its own.
	Hosts []string

	// MaxAge is how long verifiers may cache the keys, from 1s to 24h. Zero means 1h.
	MaxAge time.Duration

	// Now dates the signatures. Nil means [time.Now].
	Now func() time.Time
}

type handler struct {
	keys   []*signature.PrivateKey
	hosts  []string
	maxAge time.Duration
	now    func() time.Time
	body   []byte
	digest string
}

// NewHandler returns a handler that publishes a directory in answer to GET and
// HEAD. Mount it at [signature.WellKnownPath], behind TLS. Each key signs the
// response's digest and the request's authority, and the signatures stay valid
// for 24 h after a cached copy has expired.
func NewHandler(cfg HandlerConfig) (http.Handler, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	h := &handler{keys: slices.Clone(cfg.Keys), maxAge: cfg.MaxAge, now: cfg.Now}
	if h.maxAge == 0 {
		h.maxAge = fresh.Default
	}
	if h.now == nil {
		h.now = time.Now
	}
	for _, host := range cfg.Hosts {
		h.hosts = append(h.hosts, authority(host))
	}
	var public []*signature.Key
	for _, key := range h.keys {
		public = append(public, key.Public())
	}
	body, err := json.Marshal(map[string][]*signature.Key{"keys": public})
	if err != nil {
		return nil, fmt.Errorf("directory: Keys: %w", err)
	}
	h.body, h.digest = body, signature.ContentDigest(body)
	// A key that cannot sign should stop the program now, not fail every request.
	if _, err := h.sign(&http.Request{Method: http.MethodGet, Host: "localhost", URL: &url.URL{Path: "/"}}); err != nil {
		return nil, fmt.Errorf("directory: Keys: %w", err)
	}
	return h, nil
}

func (cfg HandlerConfig) validate() error {
	var faults []error
	if n := len(cfg.Keys); n == 0 || n > maxKeys {
		faults = append(faults, fmt.Errorf("directory: Keys has %d keys; give 1 to %d", n, maxKeys))
	}
	seen := map[string]bool{}
	for i, key := range cfg.Keys {
		if key == nil || key.Public() == nil {
			faults = append(faults, fmt.Errorf("directory: Keys[%d] is empty; generate or parse a key", i))
			continue
		}
		thumbprint := key.Public().Thumbprint()
		if seen[thumbprint] {
			faults = append(faults, fmt.Errorf("directory: Keys[%d] repeats the key %s; list it once", i, thumbprint))
		}
		seen[thumbprint] = true
	}
	for i, host := range cfg.Hosts {
		if u, err := url.Parse("https://" + host); err != nil || u.Host != host || u.Hostname() == "" {
			faults = append(faults, fmt.Errorf(
				`directory: Hosts[%d] is %q; give a host and an optional port, such as "agent.example"`, i, host))
		}
	}
	if cfg.MaxAge != 0 && (cfg.MaxAge < time.Second || cfg.MaxAge > fresh.Max) {
		faults = append(faults, fmt.Errorf("directory: MaxAge is %v; give 1s to 24h, or zero for 1h", cfg.MaxAge))
	}
	return errors.Join(faults...)
}

// authority spells a host as the @authority of an https request does.
func authority(host string) string {
	return strings.TrimSuffix(strings.ToLower(host), ":443")
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "a key directory answers only GET and HEAD", http.StatusMethodNotAllowed)
		return
	}
	if len(h.hosts) == 0 || slices.Contains(h.hosts, authority(r.Host)) {
		signed, err := h.sign(r)
		if err != nil {
			http.Error(w, "the directory cannot be signed for this Host", http.StatusBadRequest)
			return
		}
		maps.Copy(w.Header(), signed)
	}
	w.Header().Set("Content-Type", MediaType)
	w.Header().Set("Content-Length", strconv.Itoa(len(h.body)))
	w.Header().Set("Content-Digest", h.digest)
	// Compression on the way would no longer match the digest.
	w.Header().Set("Cache-Control", fmt.Sprintf("max-age=%d, no-transform", h.maxAge/time.Second))
	if r.Method == http.MethodGet {
		_, _ = w.Write(h.body)
	}
}

// sign returns the fields that bind the directory to the authority of r.
func (h *handler) sign(r *http.Request) (http.Header, error) {
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Digest": {h.digest}}}
	now := h.now()
	for i, key := range h.keys {
		err := signature.Sign(signature.Message{Request: r, Response: resp, Scheme: "https"}, key, signature.Params{
			Label:      "binding" + strconv.Itoa(i),
			Components: []string{"@authority;req", "content-digest"},
			Created:    now,
			Expires:    now.Add(h.maxAge + fresh.Stale),
			KeyID:      key.Public().Thumbprint(),
			Tag:        responseTag,
		})
		if err != nil {
			return nil, err
		}
	}
	return resp.Header, nil
}
