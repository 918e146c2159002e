// Package users recognises the application's own users: by a token that its issuer has
// signed, or by asking the application. It authorises nothing.
//
// A credential is kept only as a hash, and is in no error.
package users

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/bounded"
	"github.com/botbudget/botbudget/internal/fetch"
)

const (
	// longestWait is how long a request waits for an issuer or the application.
	longestWait = time.Second
	// fetchTime is how long they have to answer, for the requests that come later.
	fetchTime = 5 * time.Second
	// maxCredential bounds a token, or all that a look-up carries, in bytes.
	maxCredential = 16 << 10
	// maxRemembered bounds the tokens, the credentials of each look-up, and the accounts by ID.
	maxRemembered = 100_000
	// maxText bounds an ID, a tier or an organisation, in bytes.
	maxText = 256
)

type digest = [sha256.Size]byte

// An account is what is known of a user. One with no id is nobody.
type account struct {
	id, org    string
	tier       identity.Tier
	quotas     identity.Quotas
	billingDay int
}

// Memory is what has been learned. It outlives any one policy.
type Memory struct {
	keyClient fetch.Client
	transport *http.Transport
	log       *slog.Logger

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// issuers and lookups are those of the latest policy, by their settings.
	issuers map[string]*issuer
	lookups map[string]*lookup
	byID    map[string]account

	tokens tokens
}

// NewMemory returns a Memory that has asked nobody. Either argument but log may be nil.
func NewMemory(roots *x509.CertPool, dns *net.Resolver, log *slog.Logger) *Memory {
	m := &Memory{
		keyClient: fetch.Client{
			InsecureAllowPrivate: true, AllowHTTP: true, // the operator chose the URL
			RootCAs: roots, DNS: dns, Timeout: fetchTime, MaxBytes: maxKeySet,
		},
		transport: &http.Transport{
			DialContext:         (&net.Dialer{Resolver: dns, Timeout: fetchTime}).DialContext,
			TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout: fetchTime, IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: 16,
		},
		log: log, byID: map[string]account{}, tokens: newTokens(),
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	return m
}

// Close ends the fetches in flight and waits for them. What is known stays so.
func (m *Memory) Close() {
	m.mu.Lock()
	m.cancel()
	m.mu.Unlock()
	m.running.Wait()
	m.transport.CloseIdleConnections()
}

// start runs work in the background, and reports false after Close.
func (m *Memory) start(work func(context.Context)) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() != nil {
		return false
	}
	m.running.Go(func() { work(m.ctx) })
	return true
}

func (m *Memory) note(a account) {
	m.mu.Lock()
	defer m.mu.Unlock()
	bounded.Put(m.byID, maxRemembered, a.id, a)
}

// await reports whether done was closed in time.
func await(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(longestWait):
	case <-ctx.Done():
	}
	return false
}

// Users recognises them under one policy. It is safe for concurrent use.
type Users struct {
	memory  *Memory
	issuers []*issuer
	lookups []*lookup
	tiers   []identity.Tier
}

// For returns the Users of a policy with these tiers. Settings that the last policy had
// too keep what was learned under them.
func (m *Memory) For(issuers []Issuer, lookups []Lookup, tiers []identity.Tier) *Users {
	u := &Users{memory: m, tiers: tiers}
	m.mu.Lock()
	defer m.mu.Unlock()
	u.issuers, m.issuers = reuse(m.issuers, issuers, func(cfg Issuer) *issuer { return &issuer{Issuer: cfg, memory: m} })
	u.lookups, m.lookups = reuse(m.lookups, lookups, func(cfg Lookup) *lookup { return newLookup(cfg, m) })
	return u
}

func reuse[Settings, T any](old map[string]*T, all []Settings, build func(Settings) *T) (list []*T, bySettings map[string]*T) {
	bySettings = map[string]*T{}
	for _, settings := range all {
		key := fmt.Sprintf("%#v", settings)
		bySettings[key] = old[key]
		if old[key] == nil {
			bySettings[key] = build(settings)
		}
		list = append(list, bySettings[key])
	}
	return list, bySettings
}

// Resolve implements [identity.Resolver].
func (u *Users) Resolve(ctx context.Context, req identity.Request) (identity.Identity, error) {
	found, err := u.byToken(ctx, &req)
	for _, l := range u.lookups {
		if found.id != "" {
			break
		}
		var failure error
		found, failure = l.holderOf(ctx, &req)
		err = cmp.Or(err, failure)
	}
	if found.id == "" {
		return identity.Identity{}, cmp.Or(err, identity.ErrNoMatch)
	}
	return u.identityOf(found), nil
}

// Find implements [identity.Finder]. A user who has not called is in the account tier.
func (u *Users) Find(id string) (identity.Identity, error) {
	u.memory.mu.Lock()
	defer u.memory.mu.Unlock()
	found := u.memory.byID[id]
	found.id = id
	return u.identityOf(found), nil
}

// identityOf lets nobody but the policy make a caller internal.
func (u *Users) identityOf(a account) identity.Identity {
	if a.tier == identity.TierInternal || !slices.Contains(u.tiers, a.tier) {
		a.tier = identity.TierAccount
	}
	return identity.Identity{Tier: a.tier, Subject: a.id, Org: a.org, Quotas: a.quotas, BillingDay: a.billingDay}
}

// Checks reports whether r has a bearer token of a kind that makes an account if it is good.
func (u *Users) Checks(r *http.Request) bool {
	token := bearer(r)
	if token == "" {
		return false
	}
	readsToken := func(l *lookup) bool { return slices.Contains(l.headers, "Authorization") }
	return slices.ContainsFunc(u.lookups, readsToken) || u.namesOurIssuer(token)
}

func bearer(r *http.Request) string {
	sent := r.Header["Authorization"]
	if len(sent) == 0 || len(sent[0]) > maxCredential {
		return ""
	}
	scheme, token, _ := strings.Cut(sent[0], " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
