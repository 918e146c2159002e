// Package problem writes and reads what a limited caller is told: RFC 9457
// problem bodies and the RateLimit fields.
//
// The fields follow draft-ietf-httpapi-ratelimit-headers. Revisions 11 and 12
// name their parameters differently, so both sets are written and either is
// read.
package problem
