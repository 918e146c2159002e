// Package mmdb tells which hosting company an address belongs to, from an ASN
// database in the MaxMind DB format: GeoLite2-ASN, DB-IP ASN Lite or IPinfo Lite.
//
// These databases give an address's autonomous system number (ASN), but not
// whether that system rents out servers. [DefaultHostingASNs] supplies that, and
// [Config] can replace it. [DB.Network] names the owner of a listed system and
// nobody else, so a limit shared by a network never falls on a home or mobile one.
package mmdb
