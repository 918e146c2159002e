package statuspage

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// privateZones hold names that nobody can register in the public DNS.
var privateZones = []string{".localhost", ".local", ".internal", ".svc", ".home.arpa"}

// answersTo reports whether r cannot come from a web page that has pointed its own name
// at this server (DNS rebinding).
func (p *Page) answersTo(r *http.Request, origins []string) bool {
	_, overTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if !overTCP || r.TLS != nil { // a browser opens no Unix socket, and checks a certificate
		return true
	}
	// Browsers send this only by HTTPS or to localhost, and let no script set it.
	if len(p.hosts) == 0 && r.Header["Sec-Fetch-Site"] != nil {
		return true
	}
	return isOwnHost(hostOf(r.Host), slices.Concat(origins, p.hosts))
}

// isOwnHost reports whether host is one of the operator's names, or is no public name.
func isOwnHost(host string, names []string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	return !strings.Contains(host, ".") ||
		slices.ContainsFunc(privateZones, func(zone string) bool { return strings.HasSuffix(host, zone) }) ||
		slices.ContainsFunc(names, func(name string) bool { return name == "*" || hostOf(name) == host })
}

// hostOf drops the scheme, the port and the final dot, where there are any.
func hostOf(name string) string {
	if _, rest, found := strings.Cut(name, "://"); found {
		name = strings.TrimSuffix(rest, "/")
	}
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: name}).Hostname()), ".")
}
