package caddybudget

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/botbudget/botbudget/internal/clientaddr"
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
	server := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	hops := lastHops(server, r)
	if server.TrustedProxiesStrict == 0 {
		client = cmp.Or(rightmostUntrusted(server, hops), r.RemoteAddr)
	}
	r.RemoteAddr = trustedHop + ":0"
	r.Header[forwardedFor] = []string{client}
	// The middleware does not believe the claim, but learns from it of a proxy that is not trusted.
	if claim := claimOf(client, hops); claim != "" && client != trustedHop {
		r.Header[forwardedFor] = []string{claim, client}
	}
}

// lastHops returns the hops of the first of the server's headers that r has, rightmost first. It
// stops at the first that is past maxHops.
func lastHops(server *caddyhttp.Server, r *http.Request) (hops []string) {
	i := slices.IndexFunc(server.ClientIPHeaders, func(name string) bool { return len(r.Header.Values(name)) > 0 })
	if i < 0 {
		return nil
	}
	for hop := range clientaddr.Backward(strings.Join(r.Header.Values(server.ClientIPHeaders[i]), ","), ',') {
		hops = append(hops, strings.TrimSpace(hop))
		if len(hops) > maxHops {
			break
		}
	}
	return hops
}

// rightmostUntrusted returns the client that the server would find with trusted_proxies_strict.
// Without that it takes the leftmost hop, which the caller can write, and so would have a new
// budget for each request. The result is "" if there are no hops or too many, or one is unreadable.
func rightmostUntrusted(server *caddyhttp.Server, hops []string) (client string) {
	for i, hop := range hops {
		addr, ok := parseHop(hop)
		if !ok || i == maxHops {
			return ""
		}
		client = addr.String()
		if !trusts(server, addr) {
			break
		}
	}
	return client
}

// claimOf returns the hop that client says it passes the request on for, or "".
func claimOf(client string, hops []string) string {
	for i := 1; i < len(hops); i++ {
		if addr, ok := parseHop(hops[i-1]); ok && addr.String() == client {
			return hops[i]
		}
	}
	return ""
}

func parseHop(text string) (netip.Addr, bool) {
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		return withPort.Addr().Unmap(), true
	}
	addr, err := netip.ParseAddr(text)
	return addr.Unmap(), err == nil
}

// trusts asks the server what it would make of a request from addr, since it keeps its ranges
// to itself.
func trusts(server *caddyhttp.Server, addr netip.Addr) bool {
	probe := &http.Request{RemoteAddr: netip.AddrPortFrom(addr, 0).String(), URL: new(url.URL)}
	probe = caddyhttp.PrepareRequest(probe, caddy.NewEmptyReplacer(), nil, server)
	trusted, _ := caddyhttp.GetVar(probe.Context(), caddyhttp.TrustedProxyVarKey).(bool)
	return trusted
}
