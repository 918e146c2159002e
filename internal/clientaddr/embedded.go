package clientaddr

import "net/netip"

// The IPv6 prefixes that carry an IPv4 client. Forms that lie in a network's
// own prefix, such as ISATAP and 6rd, are left out: any host there can write
// any IPv4 address into them.
var (
	nat64      = netip.MustParsePrefix("64:ff9b::/96")    // RFC 6052
	localNAT64 = netip.MustParsePrefix("64:ff9b:1::/48")  // RFC 8215, in any layout of RFC 6052
	local96    = netip.MustParsePrefix("64:ff9b:1::/96")  // its one layout that can be recognised
	translated = netip.MustParsePrefix("::ffff:0:0:0/96") // RFC 2765
	compatible = netip.MustParsePrefix("::/96")           // RFC 4291
	sixToFour  = netip.MustParsePrefix("2002::/16")       // RFC 3056
	teredo     = netip.MustParsePrefix("2001::/32")       // RFC 4380
)

// Metered returns the addresses that count as one caller with addr, or the zero
// Prefix for the zero Addr. That is an IPv4 address, also where IPv6 embeds it,
// IPv6's loopback address, or else a /64, within which a host picks its own.
//
// It is for counting only. A tunnel runs through relays that anyone may operate,
// so the IPv4 address in it must not prove a crawler or match a rule.
func Metered(addr netip.Addr) netip.Prefix {
	addr = addr.Unmap().WithZone("")
	if addr.Is4() {
		return netip.PrefixFrom(addr, 32)
	}
	if addr.IsLoopback() {
		return netip.PrefixFrom(addr, 128)
	}
	if v4, ok := embedded(addr); ok {
		return netip.PrefixFrom(v4, 32)
	}
	if localNAT64.Contains(addr) {
		return netip.PrefixFrom(addr, 128) // the translator writes every bit
	}
	return netip.PrefixFrom(addr, 64).Masked()
}

// untranslate returns the IPv4 client behind NAT64's well-known prefix, and any
// other address as it is. That prefix is not routed between networks, so only
// the service's own translator can hold a connection from it.
func untranslate(addr netip.Addr) netip.Addr {
	if nat64.Contains(addr) {
		if v4, ok := embedded(addr); ok {
			return v4
		}
	}
	return addr
}

// embedded returns the public IPv4 address in addr. No translator or relay
// carries a private one, which must not pass for a host of the service's own.
func embedded(addr netip.Addr) (_ netip.Addr, ok bool) {
	var v4 [4]byte
	switch b := addr.As16(); {
	case nat64.Contains(addr), local96.Contains(addr), translated.Contains(addr), compatible.Contains(addr):
		v4 = [4]byte(b[12:])
	case sixToFour.Contains(addr):
		v4 = [4]byte(b[2:])
	case teredo.Contains(addr):
		v4 = [4]byte{^b[12], ^b[13], ^b[14], ^b[15]}
	}
	client := netip.AddrFrom4(v4)
	return client, v4[0] != 0 && client.IsGlobalUnicast() && !client.IsPrivate()
}

// Site returns the IPv6 /48 of a client that is metered by its /64. One party often has
// all of it.
func Site(addr netip.Addr) (_ netip.Prefix, ok bool) {
	if !addr.Is6() || Metered(addr).Bits() != 64 {
		return netip.Prefix{}, false
	}
	return netip.PrefixFrom(addr, 48).Masked(), true
}
