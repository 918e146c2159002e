// Command botbudget puts the middleware in front of a service written in any language, tries
// policies on logs, and makes and checks Web Bot Auth signatures. Run it with --help for its
// commands and their flags. The repository's docs/cli.md is the guide to the proxy, and these
// are the finer points.
//
// # What the proxy forwards
//
// Host, the query and the path go upstream as received, after any path in --upstream. A raw "#"
// or "\" in the path is percent-encoded, since some servers would read another route in it.
//
// X-Forwarded-For has the client, and then the trusted proxy if there was one. Other
// X-Forwarded-* fields, X-Real-IP and the client_ip_header pass only from a trusted proxy, and
// Forwarded never does. A caller's Botbudget-Tier, Botbudget-Caller, Botbudget-Org, Botbudget-Cost,
// Botbudget-Tokens and Botbudget-Call are dropped, also with "_" or "." for "-". X-Request-Id is kept
// if it is at most 128 letters, digits and "-_.:=+/@|".
//
// gRPC goes upstream in HTTP/2, and other requests to an http or unix upstream in HTTP/1.1. An https
// upstream gets HTTP/2 if it offers that. Its trailers then follow a body of stated length only if it
// announces them or the caller sent "TE: trailers". An h2c upgrade is served as HTTP/1.1, because
// requests inside that tunnel would escape the budget. HTTP_PROXY and HTTPS_PROXY are ignored.
//
// Bodies stream both ways at once. If an upload is still arriving when the answer ends, the caller's
// connection is closed.
//
// Botbudget-Cost and Botbudget-Tokens count only as plain digits, given once. A valid trailer wins
// over the header, and with neither the estimate stands.
//
// # When no answer comes
//
//	502  the upstream could not be reached, or broke off; in gRPC, UNAVAILABLE or DEADLINE_EXCEEDED
//	499  the caller left; only in the log
//	408  the caller's body stopped arriving
//	400  the caller's body was malformed
//
// Such a request keeps its estimate if it was sent upstream, and is charged 1 if it was not.
//
// # Time limits
//
//	the header of the upstream's answer          10 minutes; none for gRPC
//	an HTTP/1.1 upstream that stops reading      10 minutes
//	a caller that stops sending or reading       1 minute; none once upgraded, or in an RPC stream
//	connecting upstream                          10 s, and 10 s more for TLS
//	an idle caller's connection                  2 minutes
//	an idle upstream connection, of up to 1,024  90 s
//	auth's wait for keys and DNS                 1.25 s, so that it never looks like an outage
//
// On stopping, what is left after 20 s is cut, and has 3 s to be charged. The logs have 2 s to be
// written. A second signal stops at once.
//
// # Connections
//
// A quarter of the hard limit on open files (ulimit -Hn, or LimitNOFILE under systemd), or 4,096 if
// that is less, is kept for the admin address, Redis, look-ups and logs. auth may accept all of the
// rest, and proxy half, with the other half for the upstream. An HTTP/2 connection carries 250
// requests at once.
//
// At the bound, a new connection takes the place of the one that has been idle longest, if that is
// a second or more. Otherwise it takes one from the address or IPv6 /48 that has most, if that is
// more than 8 and is no trusted proxy. Failing both, it waits.
//
// A --listen socket has the permissions in --socket-mode, and the admin socket 600. A socket that a
// dead process left is replaced, and any other file is an error.
//
// # Memory and logs
//
// proxy and auth let 32 MiB of garbage build up between collections, which makes a small, busy
// process faster. If GOGC or GOMEMLIMIT is set, that alone holds.
//
// A fault of the upstream, a connection or the decision log is logged once in 10 s, with the number
// of lines skipped. A decision log that is a FIFO drops its records while it has no reader, and one
// that cannot be reopened stays in the old file.
//
// # How replay judges
//
// Each User-Agent at each address is judged apart, by the first of these that fits:
//
//	a program  it names no browser and has no pass, or tries a login over 30 times
//	a person   it loads an asset, or has a pass or an account
//	a program  it posts to xmlrpc.php
//	too brief  it makes three requests at most
//	a person   it reads up to 40 pages (1,000 in a log with hardly any assets), at most 30 a
//	           minute, and under half fail
//	a program  anything else
//
// Up to three guards of each kind are replayed, and one is kept if it refuses 10 more requests and no more
// of people's. Without --suggest, they are tried on the busiest stretch of 20,000 requests.
//
// A tier's suggested limit needs 30 callers, and is twice their 99th percentile because a burst can
// straddle two windows. It is withheld in a swarm, and if it would refuse people or let abuse through.
//
// Replay settles each request before it decides the next, and starts with full buckets. A 429 in an
// access log, and a refusal in a decision log, replay as successes, since the handler did not fail.
// It downloads no lists of addresses, and checks no pass, so any 32 bytes will do for that secret.
//
// Its memory does not grow with the log. It orders up to 131,072 lines or 64 MiB at a time, reads 1 MiB
// of a line, ranks 4,096 keys and follows 200,000 callers. A note says when a figure is therefore inexact.
package main
