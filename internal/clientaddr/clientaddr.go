// Package clientaddr finds the client's address behind trusted proxies.
package clientaddr

import (
	"errors"
	"iter"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxHops is how many hops of the header are read, from the right.
	maxHops = 32
	// unixPeer stands for peers on a Unix socket, which have no address.
	unixPeer = "unix"
	// viewerAddress always ends in a port, and puts no brackets round IPv6.
	viewerAddress = "Cloudfront-Viewer-Address"
)

// A Finder knows which proxies to believe. Configure it with New and Trust
// before use; after that it is safe for concurrent use.
type Finder struct {
	header    string
	trusted   []netip.Prefix
	trustUnix bool
}

// New returns a Finder that reads one header, X-Forwarded-For if it is empty,
// and trusts nobody yet.
func New(header string) *Finder {
	if header == "" {
		header = "X-Forwarded-For"
	}
	return &Finder{header: http.CanonicalHeaderKey(header)}
}

// Header returns the name of the header that f reads.
func (f *Finder) Header() string { return f.header }

// Trust adds a proxy: a CIDR prefix, one address, or "unix".
func (f *Finder) Trust(proxy string) error {
	if proxy == unixPeer {
		f.trustUnix = true
		return nil
	}
	prefix, ok := ParsePrefix(proxy)
	if !ok {
		return errors.New(`use an address, a prefix such as 10.0.0.0/8, or "unix"`)
	}
	f.trusted = append(f.trusted, prefix)
	return nil
}

// ParsePrefix reads a CIDR prefix or a bare address. The result is masked, and
// is IPv4 where the text is IPv4 written as IPv6.
func ParsePrefix(s string) (netip.Prefix, bool) {
	prefix, err := netip.ParsePrefix(s)
	if err != nil {
		addr, err := netip.ParseAddr(s)
		if err != nil {
			return netip.Prefix{}, false
		}
		prefix = netip.PrefixFrom(addr, addr.BitLen())
	}
	if addr := prefix.Addr(); addr.Is4In6() {
		prefix = netip.PrefixFrom(addr.Unmap(), prefix.Bits()-96)
	}
	return prefix.Masked(), prefix.IsValid()
}

// Client returns the rightmost hop that is not a trusted proxy, and whether the
// peer is one. Everything to the left of that hop is the client's own writing.
// If the hop is unreadable the result is the peer; if every hop is trusted it
// is the leftmost. A client behind NAT64's well-known prefix is returned as IPv4,
// but a proxy is trusted only under the address that it arrives from.
func (f *Finder) Client(r *http.Request) (client netip.Addr, proxied bool) {
	client, proxied, _ = f.firstUntrusted(r)
	return untranslate(client), proxied
}

// Trace is Client, and also returns the text of the hop that the client claims to pass
// the request on for, or "". Nothing vouches for that text.
func (f *Finder) Trace(r *http.Request) (client netip.Addr, proxied bool, claimed string) {
	client, proxied, claimed = f.firstUntrusted(r)
	return untranslate(client), proxied, claimed
}

// Name returns a peer's address as Trust takes it.
func Name(peer netip.Addr) string {
	if !peer.IsValid() {
		return unixPeer
	}
	return peer.String()
}

// IsPublic reports whether a stranger on the internet could call from addr.
func IsPublic(addr netip.Addr) bool { return addr.IsGlobalUnicast() && !addr.IsPrivate() }

func (f *Finder) firstUntrusted(r *http.Request) (client netip.Addr, proxied bool, claimed string) {
	peer, lines := parseHop(r.RemoteAddr, false), r.Header[f.header]
	if !f.trusts(peer) {
		if len(lines) > 0 {
			claimed = lines[len(lines)-1]
		}
		return peer, false, claimed
	}
	client, hops, found := peer, 0, false
	for _, line := range slices.Backward(lines) {
		for hop := range Backward(line, ',') {
			if f.header == "Forwarded" {
				hop = ForwardedParam(hop, "for")
			}
			addr := parseHop(strings.TrimSpace(hop), f.header == viewerAddress)
			hops++
			switch {
			case found && addr == client: // some proxies write their client twice
				return client, true, ""
			case found:
				return client, true, hop
			case !addr.IsValid() || hops > maxHops:
				return peer, true, ""
			}
			client, found = addr, !f.trusts(addr)
		}
	}
	return client, true, ""
}

func (f *Finder) trusts(addr netip.Addr) bool {
	if !addr.IsValid() {
		return f.trustUnix
	}
	for _, prefix := range f.trusted {
		if prefix.Contains(addr) {
			return true
		}
	}
	return false
}

// Backward yields the parts of s between separators, last first, and does not
// split a quoted string: proxies copy the caller's Host into one. Reading from
// the right keeps a caller's stray quote from swallowing what proxies appended.
func Backward(s string, separator byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		end, quoted := len(s), false
		for i := end - 1; i >= 0; i-- {
			switch {
			case s[i] == '"' && (!quoted || i == 0 || s[i-1] != '\\'):
				quoted = !quoted
			case s[i] == separator && !quoted:
				if !yield(s[i+1 : end]) {
					return
				}
				end = i
			}
		}
		yield(s[:end])
	}
}

// ForwardedParam returns a parameter of one element of an RFC 7239 Forwarded
// field, without its quotes.
func ForwardedParam(element, name string) string {
	for pair := range Backward(element, ';') {
		if key, value, _ := strings.Cut(strings.TrimSpace(pair), "="); strings.EqualFold(key, name) {
			return strings.Trim(value, `"`)
		}
	}
	return ""
}

// parseHop reads an address with or without brackets, zone and port. It returns
// the zero Addr for anything else. Text such as 2001:db8::1:443 can be read with
// a port or without, and expectPort decides which.
func parseHop(hop string, expectPort bool) netip.Addr {
	if addr, ok := parseIPv4Port(hop); ok {
		return addr
	}
	if rest, bracketed := strings.CutPrefix(hop, "["); bracketed {
		hop, _, _ = strings.Cut(rest, "]")
		expectPort = false
	} else if host, port, _ := strings.Cut(hop, ":"); !strings.Contains(port, ":") {
		hop = host
	}
	addr, err := netip.ParseAddr(hop)
	if colon := strings.LastIndexByte(hop, ':'); colon >= 0 && (err != nil || expectPort) {
		_, portErr := strconv.ParseUint(hop[colon+1:], 10, 16)
		if host, err := netip.ParseAddr(hop[:colon]); err == nil && portErr == nil {
			addr = host
		}
	}
	return addr.Unmap().WithZone("")
}

// parseIPv4Port reads the usual form of a peer, "192.0.2.1:443", in one pass.
// It is as strict as netip.ParseAddr, so an octet has no leading zero.
func parseIPv4Port(hop string) (_ netip.Addr, ok bool) {
	var octets [4]byte
	n, digits, value := 0, 0, 0
	for i, c := range []byte(hop) {
		if '0' <= c && c <= '9' {
			afterLeadingZero := value == 0 && digits > 0
			value = value*10 + int(c-'0')
			digits++
			if afterLeadingZero || value > 255 {
				break
			}
			continue
		}
		if digits == 0 || c != "...:"[n] {
			break
		}
		octets[n] = byte(value)
		if c == ':' {
			return netip.AddrFrom4(octets), strings.IndexByte(hop[i+1:], ':') < 0
		}
		n++
		digits, value = 0, 0
	}
	return netip.Addr{}, false
}
