// Package redisstore keeps budgets in Redis or Valkey, so that replicas share
// them. It works with a single server, Sentinel or Cluster, from Redis 6.2 on.
//
// A script does the arithmetic on Redis's clock, and reaches the same decisions
// as [limiter.Memory]. A command that got no answer is never sent again. The
// deadline and the fallback during an outage belong to package middleware.
//
// Outside Cluster, up to 32 concurrent requests share one run of the script. Each
// is decided by itself, and none is held back for others to arrive. A single server
// gets a second connection, for requests that find no other in flight.
//
// # URL
//
//	redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE][?OPTION=VALUE&...]
//
// The scheme rediss uses TLS; valkey and valkeys mean the same as redis and
// rediss. The port defaults to 6379, or to 26379 for Sentinel. Cluster is
// detected. Percent-encode / ? # @ & % in a password. The options are:
//
//	prefix             starts every key; at most 128 bytes; default "botbudget:"
//	addr               another Cluster node or Sentinel, as HOST[:PORT]; may be repeated
//	sentinel_master    the master's name; the addresses are then those of Sentinels
//	sentinel_username  the user for the Sentinels; USER and PASSWORD are for the master
//	sentinel_password  the password for the Sentinels
//
// A server that a Cluster or a Sentinel announces needs a certificate for its announced
// address, or for a host in the URL. Errors never quote the URL.
//
// # Cluster
//
// Outside Cluster, a request is charged atomically. On Cluster each owner has its
// own call, and they are sent together. If one refuses or fails, a second round
// trip refunds the others. Until it does, a concurrent request may be refused,
// and start a block, for want of tokens that are about to come back. An
// adjustment that fails for one owner still applies to the rest.
//
// A single endpoint that refuses keys of different slots, with CROSSSLOT, is treated in the same
// way from its first refusal. A prefix with a hash tag, such as "{budgets}:",
// puts every key in one slot, where requests are atomic and share runs again.
//
// # Layout
//
// Each owner has one string key: the prefix, "v1:", and the first 18 bytes of
// the owner's SHA-256 in base64url. The hash bounds the key and keeps the owner
// out of it, though whoever can read keys can confirm a guess such as an address.
//
// The value is a header of 12 bytes and a record of 48 for each bucket, in any
// order. Numbers are integers held as little-endian IEEE 754 doubles, and times
// are microseconds since 1970.
//
//	header  0  the four bytes "bbv1"
//	        4  expires: the latest ends ever written; the key goes within 1 ms of it
//	record  0  name: the first 53 bits of the SHA-256 of the bucket's name
//	        8  at: the time of the last change
//	       16  spent: whole tokens missing at that time; above the quota is debt
//	       24  carry: the part of a token earned by then, in 1/window
//	       32  blockedUntil: the end of the latest block, or 0
//	       40  ends: when the bucket is full and its block is over
//
// A daily or monthly bucket has the same record. Its carry is 0, or 2^45 - 32 plus a
// billing day after the first. One with a statement ends a period later than it is full.
// Three kinds of record stand beside a bucket's own, and use its fields thus:
//
//	          name                 at                 spent            carry            blockedUntil
//	holds     the bucket's plus 1  start of a lease   held under it    under the last   1752132708
//	previous  the bucket's plus 2  the fields of the period that ended                  end of the one before
//	sender    hashes name, sender  last adjustment    highest number
//
// A lease is the number of a span of 30 s since 1970.
//
// A refusal writes only if it starts a block or finds that the clock was set
// back. An owner with more than 16 records
// loses those that have ended when it gains another. It keeps at most 256; past
// that, those that end soonest are dropped and their buckets start again full.
//
// Releases that write "v1:" keys can share a server. Any other layout will have
// another version in its keys. A key of another type, or with a value that does
// not fit the layout, is left as it is, and requests that name its owner fail
// with [limiter.ErrCorrupt] until it is deleted.
//
// Statements are found through 1,024 string keys, the prefix, "payers:v1:" and a number.
// Each entry is its end, 100 days after it was written; its length in four bytes; the 18
// bytes of the owner's hash; the record's name; the quota; a byte, 1 for a month; the
// length of the bucket's name in four bytes; that name; and the payer, in plain text.
//
// The [limiter.BlockList] is one string key, the prefix and "blocks:v1", which
// expires with its last record. It holds "bbb1", 16 random characters that change
// with each write, and 24 bytes for each block in the order of their ends: the
// [limiter.BlockID], and the end as a number like those above. A record whose ID
// begins with "bb:mark:" blocks nobody. It lasts 367 days, and shows that the list is whole. Each blocked
// owner's name is in a string key of its own, which expires with the block: the
// prefix, "blocked:v1:", and the BlockID in base64url. A block holds without it.
//
// If Redis loses the list, running replicas put their copy back. Each asks every second whether
// it has changed, which without the right to getrange makes Redis copy it.
//
// Commit ce295d9 kept an organisation under its case-folded name. Such a name belongs to the
// first spelling that uses it, which one more owner's key records for one to two years after
// its last use. Other spellings have buckets and blocks of their own.
//
// Each secret is a string key that never expires: the prefix, "secret:v1:" and its name.
package redisstore
