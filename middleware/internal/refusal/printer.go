package refusal

import (
	"bytes"
	"encoding/json"
	"io"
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
	limit                            *limits.Compiled
	cost                             int64
	violated                         int
	worthWaiting, long, signingHelps bool
}

// A template is a notice's JSON. The expiry goes after head, and the wait between
// the parts.
type template struct {
	facts Facts
	head  []byte
	parts [][]byte
}

// NewPrinter returns a Printer that has kept nothing.
func NewPrinter() *Printer { return &Printer{memo.New[templateKey, *template](256)} }

// Print writes n's Problem as JSON.
func (p *Printer) Print(w io.Writer, n *Notice) {
	// A caller's text could imitate a hole.
	if n.Wait == 0 || n.Endpoint != "" {
		_, _ = w.Write(marshal(n.Problem()))
		return
	}
	t := p.template(n)
	expiry := n.expiry().AppendFormat(make([]byte, 0, 80), time.RFC3339)
	wait := n.appendWait(expiry[len(expiry):])
	_, _ = w.Write(t.head)
	hole := expiry
	for _, part := range t.parts {
		_, _ = w.Write(hole)
		_, _ = w.Write(part)
		hole = wait
	}
}

func (p *Printer) template(n *Notice) *template {
	key := templateKey{n.Limit, n.Cost, len(n.Violated), n.worthWaiting(), n.IsLong(), n.SigningHelps}
	if t, found := p.recent.Get(key); found && t.facts == n.Facts {
		return t
	}
	const expiryKey = `"expires_at":"`
	body := marshal(n.problem("\x00")) // the policy's own text has no NUL
	head := bytes.Index(body, []byte(expiryKey)) + len(expiryKey)
	tail := body[head+bytes.IndexByte(body[head:], '"'):]
	t := &template{facts: n.Facts, head: body[:head], parts: bytes.Split(tail, []byte(`\u0000`))}
	p.recent.Put(key, t)
	return t
}

func marshal(p problem.Details) []byte {
	body, _ := json.Marshal(p) // strings, numbers and a near time cannot fail
	return body
}
