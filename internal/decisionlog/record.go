// Package decisionlog is the schema of the decision log, for the middleware that
// writes it and the command that reads it.
package decisionlog

import (
	"log/slog"
	"strconv"
	"strings"
)

const (
	// Message is the message of every record.
	Message = "botbudget decision"
	// VersionKey names the first attribute of a record. Its value, Version, changes
	// only if a field changes its meaning: readers ignore fields they do not know.
	VersionKey = "v"
	// Version is the version that this release writes and reads.
	Version = 1

	// Unique is the Variant of a request that is never taken for a repeat.
	Unique = "unique"
)

// The values of a Record's Call, which is empty for plain HTTP.
const (
	CallMCP          = "mcp"
	CallHousekeeping = "mcp-housekeeping"
	CallAmbiguous    = "mcp-ambiguous"
	CallTooLarge     = "mcp-too-large"
	// CallRPC is gRPC, gRPC-Web or Connect.
	CallRPC = "rpc"
)

// A Record is one decision, as the log has it.
type Record struct {
	At                                         string // RFC 3339
	Tier, Caller, Kind, Route, Outcome, Reason string
	Cost, Estimate, Status                     int64
	Method, Host, Path                         string

	Addr, Limit, Per, Network, Domain, EndOperator string
	Call, Operation                                string
	Guards, Guard                                  string
	Signature, SignatureReason                     string
	Crawler, CrawlerVerdict                        string
	Retry, Cache, Variant                          string
	Marked, Failed, ErrorBody, KnownGood, Degraded bool
	// These say that the request had the fields of a CORS preflight, or a Range.
	Preflight, Ranged bool
	// LookupFailed says that the application could not say who was calling.
	LookupFailed bool

	Issuer, Priority string
	Queued           int64 // milliseconds, rounded up
	RequestID        string
	Tokens           int64
}

// A field is a key with its place in a Record. One of the three funcs is set.
type field struct {
	key string
	// always writes the field even if it is empty.
	always bool
	text   func(*Record) *string
	number func(*Record) *int64
	flag   func(*Record) *bool
}

// fields is in the order in which they are written.
var fields = []field{
	{key: "at", always: true, text: func(r *Record) *string { return &r.At }},
	{key: "trust_tier", always: true, text: func(r *Record) *string { return &r.Tier }},
	{key: "caller", always: true, text: func(r *Record) *string { return &r.Caller }},
	{key: "kind", always: true, text: func(r *Record) *string { return &r.Kind }},
	{key: "route", always: true, text: func(r *Record) *string { return &r.Route }},
	{key: "outcome", always: true, text: func(r *Record) *string { return &r.Outcome }},
	{key: "reason", always: true, text: func(r *Record) *string { return &r.Reason }},
	{key: "cost", always: true, number: func(r *Record) *int64 { return &r.Cost }},
	{key: "estimate", always: true, number: func(r *Record) *int64 { return &r.Estimate }},
	{key: "status", always: true, number: func(r *Record) *int64 { return &r.Status }},
	{key: "method", always: true, text: func(r *Record) *string { return &r.Method }},
	{key: "host", always: true, text: func(r *Record) *string { return &r.Host }},
	{key: "path", always: true, text: func(r *Record) *string { return &r.Path }},
	{key: "request_id", text: func(r *Record) *string { return &r.RequestID }},
	{key: "tokens", number: func(r *Record) *int64 { return &r.Tokens }},
	{key: "call", text: func(r *Record) *string { return &r.Call }},
	{key: "operation", text: func(r *Record) *string { return &r.Operation }},
	{key: "addr", text: func(r *Record) *string { return &r.Addr }},
	{key: "guards", text: func(r *Record) *string { return &r.Guards }},
	{key: "guard", text: func(r *Record) *string { return &r.Guard }},
	{key: "limit", text: func(r *Record) *string { return &r.Limit }},
	{key: "per", text: func(r *Record) *string { return &r.Per }},
	{key: "network", text: func(r *Record) *string { return &r.Network }},
	{key: "domain", text: func(r *Record) *string { return &r.Domain }},
	{key: "issuer", text: func(r *Record) *string { return &r.Issuer }},
	{key: "priority", text: func(r *Record) *string { return &r.Priority }},
	{key: "queued", number: func(r *Record) *int64 { return &r.Queued }},
	{key: "end_operator", text: func(r *Record) *string { return &r.EndOperator }},
	{key: "signature", text: func(r *Record) *string { return &r.Signature }},
	{key: "signature_reason", text: func(r *Record) *string { return &r.SignatureReason }},
	{key: "crawler", text: func(r *Record) *string { return &r.Crawler }},
	{key: "crawler_verdict", text: func(r *Record) *string { return &r.CrawlerVerdict }},
	{key: "retry", text: func(r *Record) *string { return &r.Retry }},
	{key: "cache", text: func(r *Record) *string { return &r.Cache }},
	{key: "variant", text: func(r *Record) *string { return &r.Variant }},
	{key: "marked", flag: func(r *Record) *bool { return &r.Marked }},
	{key: "failed", flag: func(r *Record) *bool { return &r.Failed }},
	{key: "error_body", flag: func(r *Record) *bool { return &r.ErrorBody }},
	{key: "known_good", flag: func(r *Record) *bool { return &r.KnownGood }},
	{key: "degraded", flag: func(r *Record) *bool { return &r.Degraded }},
	{key: "lookup_failed", flag: func(r *Record) *bool { return &r.LookupFailed }},
	{key: "preflight", flag: func(r *Record) *bool { return &r.Preflight }},
	{key: "ranged", flag: func(r *Record) *bool { return &r.Ranged }},
}

var fieldByKey = func() map[string]*field {
	byKey := map[string]*field{}
	for i := range fields {
		byKey[fields[i].key] = &fields[i]
	}
	return byKey
}()

// AppendAttrs appends the version and the record's attributes.
func (r *Record) AppendAttrs(attrs []slog.Attr) []slog.Attr {
	attrs = append(attrs, slog.Int(VersionKey, Version))
	for i := range fields {
		switch f := &fields[i]; {
		case f.text != nil:
			if text := *f.text(r); text != "" || f.always {
				attrs = append(attrs, slog.String(f.key, text))
			}
		case f.number != nil:
			if number := *f.number(r); number != 0 || f.always {
				attrs = append(attrs, slog.Int64(f.key, number))
			}
		case *f.flag(r):
			attrs = append(attrs, slog.Bool(f.key, true))
		}
	}
	return attrs
}

// Set sets a field from its text in a log. It ignores a key that it does not know.
func (r *Record) Set(key, value string) {
	f := fieldByKey[key]
	if f == nil {
		return
	}
	switch {
	case f.text != nil:
		*f.text(r) = value
	case f.number != nil:
		// A log shipper may have turned it into a float.
		if n, err := strconv.ParseInt(strings.TrimSuffix(value, ".0"), 10, 64); err == nil {
			*f.number(r) = max(n, 0)
		}
	default:
		*f.flag(r) = value == "true"
	}
}
