// Package problem writes and reads what a limited caller is told: RFC 9457
// problem bodies and the RateLimit fields.
//
// The fields follow draft-ietf-httpapi-ratelimit-headers-11 and -12. The quota
// that is left and its window are r and t in the first, and a and w in the second. Both permit
// unknown parameters, so both sets are written, as in "minute";r=0;t=3;a=0;w=3, and either is read.
package problem
