package middleware

import (
	"bytes"
	"encoding/json"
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

// A refusalText is the text of an earlier refusal. A caller that ignores one gets
// the same words for a second, so each part is kept with what it was made from.
type refusalText struct {
	wait     int64
	waitText string

	limit     problem.Limit
	limitText string

	body    []byte
	bodyKey bodyKey
}

type bodyKey struct {
	stencil *stencil
	expiry  int64
	wait    string
}

var refusalTexts = sync.Pool{New: func() any { return new(refusalText) }}

// seconds returns the value of Retry-After.
func (t *refusalText) seconds(wait time.Duration) string {
	if s := problem.Seconds(wait); s != t.wait || t.waitText == "" {
		t.wait, t.waitText = s, number(s)
	}
	return t.waitText
}

// limitField returns the value of RateLimit.
func (t *refusalText) limitField(l problem.Limit) string {
	if l.Reset = time.Duration(problem.Seconds(l.Reset)) * time.Second; l != t.limit || t.limitText == "" {
		t.limit, t.limitText = l, l.String()
	}
	return t.limitText
}

// body returns the refusal's JSON, which lasts until t is used again.
func (x *exchange) body(t *refusalText, wait string, signingHelps bool) []byte {
	if d := &x.decision; d.Reason != ReasonQuota && d.Reason != ReasonBlocked {
		return marshal(x.problem(wait))
	}
	s, expiry := x.stencil(signingHelps), x.expiry()
	if key := (bodyKey{s, expiry.Unix(), wait}); key != t.bodyKey {
		b := expiry.AppendFormat(append(t.body[:0], s.head...), time.RFC3339)
		for i, part := range s.parts {
			if i > 0 {
				b = append(b, wait...)
			}
			b = append(b, part...)
		}
		t.body, t.bodyKey = b, key
	}
	return t.body
}

func (x *exchange) stencil(signingHelps bool) *stencil {
	d := &x.decision
	key := stencilKey{
		set: x.set, estimate: d.Estimate, named: uint8(x.named),
		blocked: d.Reason == ReasonBlocked, short: x.worthWaiting(), signingHelps: signingHelps,
	}
	states := x.states()
	for i := range states {
		if states[i].Wait > 0 {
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
