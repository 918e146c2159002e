package middleware

import (
	"bytes"
	"encoding/json"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/problem"
	"github.com/botbudget/botbudget/signature"
)

// A stencil is a refusal's JSON with holes for the expiry and the wait. Refusals
// come in floods, and those of one limit differ in nothing else.
type stencil struct {
	of stencilKey
	// The expiry goes after head, and the wait between the parts.
	head  []byte
	parts [][]byte
}

// A stencilKey holds everything else that the text of a refusal depends on.
type stencilKey struct {
	set             *limitSet
	estimate        int64
	violated        uint32 // a bit for each limit of the set
	named           uint8
	blocked, short  bool
	signingHelps    bool
	signatureReason signature.Reason
}

// stencils holds a plan's most recent ones.
type stencils struct {
	recent [8]atomic.Pointer[stencil]
	made   atomic.Uint32
}

var bodies = sync.Pool{New: func() any { return new([]byte) }}

// appendBody adds the refusal's JSON to b.
func (x *exchange) appendBody(b []byte, signingHelps bool) []byte {
	d := &x.decision
	if d.Reason != ReasonQuota && d.Reason != ReasonBlocked {
		return append(b, marshal(x.problem(number(problem.Seconds(d.Wait))))...)
	}
	s := x.stencil(signingHelps)
	b = x.expiry().AppendFormat(append(b, s.head...), time.RFC3339)
	for i, part := range s.parts {
		if i > 0 {
			b = strconv.AppendInt(b, problem.Seconds(d.Wait), 10)
		}
		b = append(b, part...)
	}
	return b
}

func (x *exchange) stencil(signingHelps bool) *stencil {
	d := &x.decision
	key := stencilKey{
		set: x.set, estimate: d.Estimate, named: uint8(x.named),
		blocked: d.Reason == ReasonBlocked, short: x.worthWaiting(), signingHelps: signingHelps,
	}
	for i := range x.states {
		if x.states[i].Wait > 0 {
			key.violated |= 1 << i
		}
	}
	if sig := d.Identity.Signature; sig != nil {
		key.signatureReason = sig.Reason
	}
	cache := &x.plan.stencils
	for i := range cache.recent {
		if s := cache.recent[i].Load(); s != nil && s.of == key {
			return s
		}
	}

	// These refusals hold no text of the caller's, and the policy's has no NUL.
	const expiryKey = `"expires_at":"`
	body := marshal(x.problem("\x00"))
	head := bytes.Index(body, []byte(expiryKey)) + len(expiryKey)
	tail := body[head+bytes.IndexByte(body[head:], '"'):]
	s := &stencil{of: key, head: body[:head], parts: bytes.Split(tail, []byte(`\u0000`))}
	cache.recent[(cache.made.Add(1)-1)%uint32(len(cache.recent))].Store(s)
	return s
}

func marshal(p problem.Details) []byte {
	body, _ := json.Marshal(p) // strings, numbers and a near time cannot fail
	return body
}
