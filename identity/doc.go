// Package identity learns who is calling and puts the caller in a [Tier].
//
// A [Chain] asks each [Resolver] in turn and takes the first match. It always
// ends in a tier: a caller that proves nothing is metered by its address.
// Identity never refuses a request, and it is not authorisation.
//
// Package middleware builds the chain from its Config. Most programs need only
// [FromContext], to read the result in a handler, and [Resolver], to recognise
// callers of their own.
//
// # Addresses
//
// An anonymous caller is its IPv4 address or its IPv6 /64. Some IPv6 addresses stand for
// a public IPv4 client, and are metered as that:
//
//   - For ::ffff:a.b.c.d and NAT64 in 64:ff9b::/96, [Identity.Addr] is the IPv4 address too.
//     List a proxy that arrives through NAT64 among the trusted by its IPv6 address.
//   - For 6to4, Teredo, 64:ff9b:1::/96, ::a.b.c.d and ::ffff:0:a.b.c.d, it stays IPv6, so
//     that a tunnel gains nothing that the IPv4 address is granted.
//
// The rest of 64:ff9b:1::/48 is metered by the whole address. ISATAP, 6rd and NAT64 in a
// network's own prefix cannot be told from bits that a host picks, and stay a /64.
//
// A forwarded address may have a port. Without brackets, the last group of an IPv6 address
// is the port if the text is no address otherwise, or the field is CloudFront-Viewer-Address.
//
// # Signers
//
// These operators are listed already: agent.bot.goog, ahrefs.com, assistbot.duckduckgo.com,
// bot.duckduckgo.com, chatgpt.com, ibou.io, shopify.com, www.browserbase.com, www.meta.com,
// you.com and Cloudflare's Browser Run. shopify.com redirects its directory and signs for 30
// days or more, so it verifies only with pinned keys and a longer lifetime.
//
// An address may fail 200 checks at once, and then one a second. Past that its signatures are
// unverified, as too-many-failures, except those of signers that verified from it in the last
// 24 h. Forgeries in their names draw on a reserve for each IPv4 address or IPv6 /48, of 2,000
// and then 100 a second. 4,096 pairs of address and listed signer are remembered, and as many
// for other signers.
//
// # Crawlers
//
// Private and loopback addresses are never looked up. A request waits only for a first
// look-up: 250 ms for DNS, and 1 s in all. A confirmed name is checked again after an hour and
// a refuted one after 10 minutes, and 16,384 of each are kept. An IPv4 address or IPv6 /48
// causes 10 look-ups, and then one in 5 s. Lists of ranges are refreshed twice a day, and a
// download that fails leaves the old list.
//
// # Kinds
//
// On held-out halves of the lists that the contributors of isbot labelled, 92.7% of crawlers'
// user agents got a [Kind] other than browser, and 94.9% of browsers' got browser. This
// package's tests score the whole lists if BOTBUDGET_TESTDATA is set, but the rules are fitted
// to those. An AI caller that useragent_ai.go does not list is usually other-bot.
package identity
