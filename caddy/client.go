package caddybudget

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/botbudget/botbudget/middleware"
)

const (
	forwardedFor = "X-Forwarded-For"
	// trustedHop stands for whichever proxies Caddy trusts. No caller has this address.
	trustedHop = "0.0.0.0"
	// maxHops is how many hops of a header are read.
	maxHops = 32
)

// trustCaddyAlone has a policy believe what stateClient writes, and nothing else.
func trustCaddyAlone(policy *middleware.Config) {
	policy.TrustedProxies, policy.ClientIPHeader = []string{trustedHop}, forwardedFor
}

// stateClient puts the address that Caddy has resolved where the middleware looks for it. r must
// be a copy, with a header of its own.
func stateClient(r *http.Request) {
	ctx := r.Context()
	client, _ := caddyhttp.GetVar(ctx, caddyhttp.ClientIPVarKey).(string)
	proxied, _ := caddyhttp.GetVar(ctx, caddyhttp.TrustedProxyVarKey).(bool)
	if !proxied {
		r.RemoteAddr = net.JoinHostPort(client, "0")
		return
	}
	if server, ok := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server); ok && server.TrustedProxiesStrict == 0 {
		client = rightmostUntrusted(server, r)
	}
	r.RemoteAddr = trustedHop + ":0"
	r.Header[forwardedFor] = []string{client}
}

// rightmostUntrusted returns the client that the server would find with trusted_proxies_strict.
// Without that it takes the leftmost hop, which the caller can write, and so would have a new
// budget for each request. If a hop is unreadable the result is the peer.
func rightmostUntrusted(server *caddyhttp.Server, r *http.Request) string {
	i := slices.IndexFunc(server.ClientIPHeaders, func(name string) bool { return len(r.Header.Values(name)) > 0 })
	if i < 0 {
		return r.RemoteAddr
	}
	rest := strings.Join(r.Header.Values(server.ClientIPHeaders[i]), ",")
	for range maxHops {
		comma := strings.LastIndexByte(rest, ',')
		hop, ok := parseHop(strings.TrimSpace(rest[comma+1:]))
		if !ok {
			break
		}
		if comma < 0 || !trusts(server, hop) {
			return hop.String()
		}
		rest = rest[:comma]
	}
	return r.RemoteAddr
}

func parseHop(text string) (netip.Addr, bool) {
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		return withPort.Addr(), true
	}
	addr, err := netip.ParseAddr(text)
	return addr, err == nil
}

// trusts asks the server what it would make of a request from addr, since it keeps its ranges
// to itself.
func trusts(server *caddyhttp.Server, addr netip.Addr) bool {
	probe := &http.Request{RemoteAddr: netip.AddrPortFrom(addr, 0).String(), URL: new(url.URL)}
	probe = caddyhttp.PrepareRequest(probe, caddy.NewEmptyReplacer(), nil, server)
	trusted, _ := caddyhttp.GetVar(probe.Context(), caddyhttp.TrustedProxyVarKey).(bool)
	return trusted
}
