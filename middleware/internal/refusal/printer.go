package refusal

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/memo"
	"github.com/botbudget/botbudget/problem"
)

// A Printer writes notices as JSON. They come in floods that differ only in the
// wait, so it keeps recent texts with holes for that. It is safe for concurrent use.
type Printer struct {
	recent *memo.Table[templateKey, *template]
}

// A templateKey is quick to hash, and tells most notices apart.
type templateKey struct {
	limit                      *limits.Compiled
	cost                       int64
	violated                   int
	worthWaiting, signingHelps bool
}

// A template is a notice's JSON. The expiry goes after head, and the wait between
// the parts.
type template struct {
	facts Facts
	head  []byte
	parts [][]byte
	size  int
}

// NewPrinter returns a Printer that has kept nothing.
func NewPrinter() *Printer { return &Printer{memo.New[templateKey, *template](256)} }

// JSON returns n's Problem as JSON.
func (p *Printer) JSON(n *Notice) []byte {
	// A caller's text could imitate a hole.
	if n.Wait == 0 || n.Endpoint != "" {
		return marshal(n.Problem())
	}
	t, wait := p.template(n), n.seconds()
	b := make([]byte, 0, t.size+len(t.parts)*len(wait))
	b = append(b, t.head...)
	b = n.expiry().AppendFormat(b, time.RFC3339)
	for i, part := range t.parts {
		if i > 0 {
			b = append(b, wait...)
		}
		b = append(b, part...)
	}
	return b
}

func (p *Printer) template(n *Notice) *template {
	key := templateKey{n.Limit, n.Cost, len(n.Violated), n.worthWaiting(), n.SigningHelps}
	if t, found := p.recent.Get(key); found && t.facts == n.Facts {
		return t
	}
	const expiryKey = `"expires_at":"`
	body := marshal(n.problem("\x00")) // the policy's own text has no NUL
	head := bytes.Index(body, []byte(expiryKey)) + len(expiryKey)
	tail := body[head+bytes.IndexByte(body[head:], '"'):]
	t := &template{facts: n.Facts, head: body[:head], parts: bytes.Split(tail, []byte(`\u0000`)), size: len(body)}
	p.recent.Put(key, t)
	return t
}

func marshal(p problem.Details) []byte {
	body, _ := json.Marshal(p) // strings, numbers and a near time cannot fail
	return body
}
