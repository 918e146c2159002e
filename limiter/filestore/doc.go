// Package filestore keeps budgets across restarts of one process, in one file.
//
// A [Store] decides in memory, exactly as [limiter.Memory] does, and no request waits for
// the disk. It writes what has changed at least once a second and on Close, so a crash
// loses at most that second.
//
// # What is kept
//
//   - A payer's daily and monthly buckets, its windows of an hour or more, its debts and its
//     blocks. So are the daily and monthly buckets that a whole tier or network shares.
//   - The block list, and the secrets of [Store.Secret].
//   - Up to 10,000 blocks and debts of other owners, and up to 10,000 of their daily and
//     monthly buckets. Past that, new ones are kept only in memory until older ones end,
//     so a swarm cannot make the file grow.
//
// Holds are not kept, since their requests end with the process.
//
// # Layout
//
// The file is a bbolt database with two buckets. In "botbudget", the key "format" has the
// value "1", and "secret:" with a name has that secret, unencrypted. In "records",
// a key is 16 bytes of the SHA-256 of an owner, 7 of that of a
// bucket's name, and a byte: 0 for the bucket, 1 for its block, or 2 for the owner's place
// on the block list. A value is:
//
//	a byte    the class: 1 vouched for, 2 a stranger's block or debt, 3 a stranger's quota, 4 listed
//	a byte    flags: 1 a block, 2 monthly, 4 the payer is the owner
//	varints   time of the last change, spent, carry, end, quota; start, end and spend of the last period
//	texts     owner, name and payer, each after its length as a varint
//	4 bytes   the CRC-32 (IEEE) of all that, little-endian
//
// Times are microseconds since 1970. Owners are in plain text, and may be addresses, so only
// the file's owner may read it.
package filestore
