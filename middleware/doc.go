// Package middleware holds each caller of an HTTP service to a budget.
//
// For every request it learns who is calling, puts the caller in a tier,
// charges the tier's limits, and either serves the request or refuses it in
// words that a program can act on.
//
//	m, err := middleware.New(middleware.Config{
//		Mode:    middleware.Shadow,
//		Origins: []string{"https://api.example.com"},
//	})
//	if err != nil {
//		return err
//	}
//	defer m.Close()
//	router.Use(m.Handler)
//
// A request has one [Route] and any number of guards ([Guard]). They and its caller's
// [Tier] hold the limits ([Limit]) that it is charged to. Package configfile reads all
// of these from a file.
//
// Where a wrapped handler cannot see how a request ends, as in gRPC, gin and echo,
// call [Middleware.Admit] and [Admission.Done] in its place.
//
// Start in [Shadow] mode, watch each [Decision] through [Config.Observe], and
// move to [Enforce] once the numbers fit the traffic.
//
// # Bodies
//
// A request's body is read ahead of the handler for an MCP call, an LLM route, a limit that is By
// one of its fields, and a signature's Content-Digest. The handler still gets all of it. The first
// 8 KiB are not counted. Beyond them, all callers may hold 320 MiB. One may hold a third of what
// the others leave of 256 MiB, or of 192 MiB if it is anonymous, from 128 KiB up to 64 MiB.
// Anonymous callers, visitors and unlisted signers share by address, or by IPv6 /48. Of a blocked
// or denied caller's call only the 8 KiB are read, so that the refusal can carry its id.
//
// An answer is read as it passes, in fixed memory. So that no failure hides in br or zstd, the
// handler's Accept-Encoding has only gzip, deflate and identity for an API call, and under a limit
// on failures. An API call is any request but one for something that a browser shows.
//
// # MCP
//
// A request is refused as ambiguous unless id, method, params, name and taskId each come once at
// most and in that spelling, so that nobody pays for one tool and runs another. An answer of
// input_required is noted in the store for up to an hour, so that any replica may get the next round.
//
// # A store outside the process
//
// A refusal is repeated from memory for up to 1 s, to a request with the same buckets and costs,
// unless it has a limit with a Block or an unused nonce. That takes about 4 MiB. Only the store
// admits, so no quota is exceeded.
//
// A shard is skipped after 16 errors or 4 timeouts with no answer between them, or at its first
// failure if it has never answered. One request a second then probes it. Time in which the process
// is short of CPU hardly counts towards Config.StoreTimeout, so that a flood does not switch off
// shared limits. That can add 5 s to a call. What is spent of a Window during an outage is never
// copied to the store.
package middleware
