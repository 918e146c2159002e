// Package configfile reads a [middleware.Config] from a YAML policy file.
//
// Keys are the Config's field names in snake_case; docs/configuration.md lists
// them. What a file cannot hold, such as a Store or a hook, is set on the
// result before it goes to [middleware.New].
//
// [Load] reports all the faults of a file together, in the order of their lines:
//
//	botbudget.yaml:2: orgins is not a known key: did you mean "origins"?
//	botbudget.yaml:6: tiers.T2.limits[0].window is 60: add a unit, such as 60s, 60m, 60h or 60d
//
// A file may be 64 MiB long, nest 32 deep and hold 4,000,000 values once its
// aliases are expanded. The first 100 faults are listed.
//
// # Values
//
// A whole number may be written 10000, 10_000, 10,000, 1e4 or in quotes, and 010000 is decimal.
// 1.5, 10k and the ambiguous 10.000 are faults. A duration has Go's units and days of 24 h, as in
// 1d12h. A boolean is true, yes, on, false, no or off, in any case. A share is 0.08 or 8%. A key
// with no value is an empty list. Tabs and non-breaking spaces within a line are read as spaces.
//
// A file is UTF-8, or UTF-16 with a byte-order mark, and may be JSON. Curly quotes, tabs as
// indentation, a second document and tags such as !include are faults.
//
// # Files that a policy names
//
// A secret's file loses the white space around it. It and the refusal page may be 256 KiB long,
// and a keys_file 64 KiB with 32 keys. A file of addresses has one address or prefix a line, with
// comments after "#", and is a fault if it has a bad line or no address. A policy may have 10,000
// trusted proxies, and 1,000,000 prefixes in its conditions, from files of up to 128 MiB.
//
// Loading takes time in proportion to the size, but for match patterns that end in "/" or
// "{name...}", which [net/http.ServeMux] compares with all others. For thousands of those, use
// a condition on the path.
package configfile
