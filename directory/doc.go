// Package directory reads, caches and publishes the key directories of Web Bot
// Auth (draft-ietf-webbotauth-httpsig-protocol-01).
//
// A verifier finds keys through a [Cache], which fetches them. A signer
// publishes its keys with [NewHandler].
//
// # Fetching
//
// A directory's URL is the caller's choice. It is fetched over https, from a
// public address, with no redirect and no proxy, and must arrive within 2 s and
// hold at most 64 KiB and 32 keys. The keys are trusted because TLS vouches for
// the host; a signature on the response is not required.
//
// # Caching
//
// Keys are fresh for as long as the response says (an hour if it is silent),
// but for at least a minute and at most 24 h. They are then served stale for up
// to 24 h more, while requests trigger one background fetch at a time. A good
// fetch replaces the keys. A failed one leaves them, and is retried after a
// pause that grows from about 5 s to 5 min; Retry-After can lengthen the pause
// up to those 5 min. An unknown or expired key triggers a fetch at most once a
// minute.
// Only a lookup of a directory with neither keys nor a failure on record
// waits, for 1 s at most.
//
// # Bounds
//
// The cache holds 1,024 settled directories and 512 newcomers, with 18,432 keys
// at most between them. A directory settles when it loads and there is room,
// up to 16 for one host, and no other can displace it until it has gone unused
// for an hour. The rest, failures included, are newcomers and displace only
// each other. Each group has 64 fetches in flight at most, so new URLs cannot
// starve a refresh. One client address (one /64 in IPv6) may cause 20 fetches
// of newcomers at once and 10 a minute after that.
// [Cache.ListedKey] stands outside these bounds.
package directory
