package proxy

import (
	"net/http"
	"net/http/httputil"
	"net/netip"
	"strings"

	"github.com/botbudget/botbudget/internal/upstream"
)

// rewrite runs after ReverseProxy has removed the fields that Connection names,
// so a caller cannot have those set here removed.
func (p *Proxy) rewrite(r *httputil.ProxyRequest) {
	r.SetURL(p.upstream)
	if p.upstream.Scheme == schemeH2C {
		r.Out.URL.Scheme = "http"
	}
	r.Out.Host = r.In.Host
	setTarget(r.Out.URL, r.In.URL, p.upstream)

	client, proxied := p.addresses.Load().Client(r.In)
	for _, fields := range []http.Header{r.Out.Header, r.Out.Trailer} {
		for name := range fields {
			if p.forgeable(name, proxied) {
				delete(fields, name)
			}
		}
	}
	setForwarded(r, client, proxied)
	upstream.Introduce(r.Out.Header, r.In)
}

// forgeable reports whether an upstream could take an inbound field for this
// proxy's word.
func (p *Proxy) forgeable(name string, proxied bool) bool {
	read := upstream.ReadsAs(name)
	switch {
	case upstream.IsOurs(read):
		return true
	case strings.HasPrefix(read, "X-Forwarded-"), read == "X-Real-Ip", read == p.addresses.Load().Header():
		return !proxied || read != name
	}
	return false
}

// setForwarded describes the request as the client sent it. X-Forwarded-For
// starts at the address that was metered: hops before it are the client's own
// writing.
func setForwarded(r *httputil.ProxyRequest, client netip.Addr, proxied bool) {
	r.SetXForwarded()
	if !proxied {
		return
	}
	if peer, err := netip.ParseAddrPort(r.In.RemoteAddr); err == nil && peer.Addr().Unmap().WithZone("") != client {
		r.Out.Header.Set("X-Forwarded-For", client.String()+", "+r.Out.Header.Get("X-Forwarded-For"))
	} else if err != nil && client.IsValid() { // a peer on a Unix socket is no hop
		r.Out.Header.Set("X-Forwarded-For", client.String())
	}
	for _, name := range []string{"X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values := r.In.Header[name]; len(values) > 0 {
			r.Out.Header.Set(name, strings.Join(values, ", "))
		}
	}
}
