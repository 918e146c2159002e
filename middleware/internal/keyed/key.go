// Package keyed finds the buckets of a limit that is keyed on values of a request.
//
// A guesser wins if the application reads a value that was not charged. So every
// value that a common server could read is charged, and a request whose values
// cannot all be found is an error, never a request without a value.
package keyed

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/bodypool"
	"github.com/botbudget/botbudget/middleware/internal/body"
	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/mcp"
)

const (
	// MaxBody bounds a body that must be read, before and after decompression.
	MaxBody = 64 << 10
	// MaxOwners bounds the buckets that one request charges for one Key.
	MaxOwners = 4
	// MaxWide bounds the bytes outside ASCII in one part's values, as sent and as normalised.
	MaxWide = 16 << 10

	maxParts = 4
	maxName  = 100
	// maxNames bounds the names under which one part's value may come.
	maxNames = 8
)

var (
	// ErrTooManyValues means that a request has over MaxOwners distinct values, or
	// combinations of values.
	ErrTooManyValues = errors.New("the request has too many values for one name")
	// ErrTooWide means that the values for one name are over MaxWide.
	ErrTooWide = errors.New("the request's values for one name are too long to normalise")
	// ErrUnreadable means that a body may hold a value in a form that is not read
	// here, or that servers read in different ways.
	ErrUnreadable = errors.New("the request body is malformed or in an unsupported encoding")
)

// A source is where a part's values come from.
type source string

const (
	fromAddr    source = "addr"
	fromOrg     source = "org"
	fromRequest source = "request"
	fromHeader  source = "header"
	fromQuery   source = "query"
	fromCookie  source = "cookie"
	fromForm    source = "form"
	fromJSON    source = "json"
	fromFunc    source = "func"
)

type part struct {
	source source
	name   string // in plainName's spelling, with "|" between alternatives
	label  string // as configured
}

func (p part) needsBody() bool { return p.source == fromForm || p.source == fromJSON }

// A Key is a compiled Limit.By. It is safe for concurrent use.
type Key struct {
	parts []part // those that need the body come last
	fn    func(*http.Request, identity.Identity) string
	label string
}

// Compile returns the Key for a limit's By, which is at `at`, and its ByFunc. It
// returns nil if both are unset.
func Compile(faults *fault.List, at fault.Path, by []string, fn func(*http.Request, identity.Identity) string) *Key {
	if len(by) == 0 && fn == nil {
		return nil
	}
	var parts []part
	for i, text := range by {
		p, remedy := parsePart(text)
		switch {
		case remedy != "":
			faults.Add(at.Index(i), fault.Text(text), remedy)
		case i == maxParts:
			faults.Add(at.Index(i), fault.Text(text), "key a limit on at most 4 values")
		case slices.ContainsFunc(parts, func(q part) bool { return q.source == p.source && q.name == p.name }):
			faults.Add(at.Index(i), fault.Text(text), "list each value once")
		default:
			parts = append(parts, p)
		}
	}
	if fn != nil {
		parts = append(parts, part{source: fromFunc, label: string(fromFunc)})
	}
	labels := make([]string, len(parts))
	for i, p := range parts {
		labels[i] = p.label
	}
	// A fixed order keeps the buckets when a policy lists the parts in another.
	slices.SortFunc(parts, func(a, b part) int {
		switch {
		case a.needsBody() == b.needsBody():
			return strings.Compare(string(a.source)+":"+a.name, string(b.source)+":"+b.name)
		case a.needsBody():
			return 1
		}
		return -1
	})
	return &Key{parts: parts, fn: fn, label: strings.Join(labels, " and ")}
}

func parsePart(text string) (p part, remedy string) {
	kind, name, named := strings.Cut(text, ":")
	p = part{source: source(kind), label: text}
	switch p.source {
	case fromAddr, fromOrg, fromRequest:
		if named {
			return p, "write " + fault.Text(kind) + " alone"
		}
	case fromHeader, fromQuery, fromCookie, fromForm, fromJSON:
		p.name, remedy = parseNames(p.source, name)
		return p, remedy
	default:
		return p, `use "addr", "org", "request", "header:NAME", "query:NAME", "cookie:NAME", "form:NAME" or "json:NAME"`
	}
	return p, ""
}

// parseNames gives a list of alternatives one spelling, whatever their order.
func parseNames(from source, list string) (plain, remedy string) {
	names := strings.Split(list, "|")
	if len(names) > maxNames {
		return "", `put at most 8 names between "|"`
	}
	for i, name := range names {
		names[i] = plainName(name)
		if names[i] == "" || len(name) > maxName || strings.ContainsFunc(name, isBlank) {
			return "", "put a name of 1 to 100 bytes, without spaces, after the colon, as in " + fault.Text(string(from)+":user")
		}
		if from == fromHeader {
			if !httpguts.ValidHeaderFieldName(name) {
				return "", `use a header's name, as in "header:X-User"`
			}
			names[i] = strings.ReplaceAll(strings.ToLower(name), "_", "-")
		}
	}
	slices.Sort(names)
	return strings.Join(names, "|"), ""
}

// IsChosenByCaller reports whether a member of a limit's By is a value that callers send.
func IsChosenByCaller(by string) bool { return source(by) != fromAddr && source(by) != fromOrg }

// NamesRequest reports whether a limit's By counts the times that a caller asks for the same.
func NamesRequest(by []string) bool { return slices.Contains(by, string(fromRequest)) }

// String names the parts, as in "addr and form:email". It holds no value.
func (k *Key) String() string { return k.label }

// Inherits reports whether an exact ID keeps its state under the name that folding gives it.
type Inherits func(folded, id string) bool

// Owners returns the owners of the buckets to charge, or nil if the request lacks
// a value. r must be the middleware's own copy; see [body.Peek]. call is nil outside MCP. The errors are
// those of body.Peek for size and room, ErrTooManyValues, ErrTooWide and ErrUnreadable.
//
// The body is left unread if a part that does not need it has no value. Otherwise
// no Content-Type excuses a large one, since handlers often ignore that field.
func (k *Key) Owners(
	r *http.Request, call *mcp.Call, id *identity.Identity, leases *bodypool.Leases, inherits Inherits,
) ([]string, error) {
	byPart := make([][]string, 0, maxParts+1)
	combinations := 1
	for _, p := range k.parts {
		var found values
		for name := range strings.SplitSeq(p.name, "|") {
			if err := k.read(&found, part{source: p.source, name: name}, r, call, id, leases, inherits); err != nil {
				return nil, err
			}
		}
		if found.wide > MaxWide {
			return nil, ErrTooWide
		}
		if len(found.texts) == 0 {
			return nil, nil
		}
		combinations *= len(found.texts)
		if combinations > MaxOwners {
			return nil, ErrTooManyValues
		}
		byPart = append(byPart, found.texts)
	}
	owners := make([]string, combinations)
	for i := range owners {
		text := make([]byte, 0, 128)
		// Each value of a part stays for a run of owners, so the last part changes fastest.
		run := combinations
		for j, found := range byPart {
			run /= len(found)
			text = appendTexts(text, string(k.parts[j].source), k.parts[j].name, found[i/run%len(found)])
		}
		owners[i] = ownerNamed(text)
	}
	return owners, nil
}

// ownerNamed hashes a combination of values, so that none reaches a store.
func ownerNamed(text []byte) string {
	sum := sha256.Sum256(text)
	owner := append(make([]byte, 0, 32), "*by:"...)
	return string(base64.RawURLEncoding.AppendEncode(owner, sum[:18]))
}

// OwnerOf returns the owner of id's bucket if that needs no request, or else "".
func (k *Key) OwnerOf(id *identity.Identity, inherits Inherits) string {
	if slices.ContainsFunc(k.parts, func(p part) bool { return p.source != fromAddr && p.source != fromOrg }) {
		return ""
	}
	if owners, err := k.Owners(nil, nil, id, nil, inherits); err == nil && len(owners) == 1 {
		return owners[0]
	}
	return ""
}

func (k *Key) read(
	found *values, p part, r *http.Request, call *mcp.Call, id *identity.Identity, leases *bodypool.Leases, inherits Inherits,
) error {
	switch p.source {
	case fromAddr:
		if id.Addr.IsValid() {
			found.add(identity.AddressCaller(id.Addr))
		}
	case fromOrg:
		found.addID(id.Org, fromOrg, inherits)
	case fromFunc:
		if value := k.fn(r, *id); isVouched(value, id) {
			found.addID(value, fromFunc, inherits)
		} else {
			found.add(value)
		}
	case fromRequest:
		found.texts = []string{whatIsAsked(r, call, id.Caller, leases)}
	case fromHeader:
		found.addHeader(r, p.name)
	case fromCookie:
		found.addCookies(r, p.name)
	case fromQuery:
		found.addPairs(r.URL.RawQuery, p.name)
	case fromForm:
		found.addPairs(r.URL.RawQuery, p.name)
		return found.addBody(r, p, leases)
	case fromJSON:
		return found.addBody(r, p, leases)
	}
	return nil
}

// whatIsAsked is the same for one caller's identical requests. Outside MCP, a body is known by
// its length and its first MaxBody bytes.
func whatIsAsked(r *http.Request, call *mcp.Call, caller string, leases *bodypool.Leases) string {
	text := appendTexts(make([]byte, 0, 128), caller, r.Method, r.Host, r.URL.Path, r.URL.RawQuery)
	if call != nil {
		return string(binary.AppendUvarint(appendTexts(text, call.Operation), call.Arguments))
	}
	start, _ := body.Start(r, MaxBody, leases)
	sum := sha256.Sum256(start)
	return string(binary.AppendVarint(append(text, sum[:]...), r.ContentLength))
}

// isVouched reports whether a func's value is one of the caller's own IDs. Any other may
// have been typed.
func isVouched(value string, id *identity.Identity) bool {
	namesAccount := id.Source == identity.SourceAccount && (value == id.Subject || value == id.Caller)
	return namesAccount || value == id.Org
}

// appendTexts puts its length before each text, so that no two lists read alike.
func appendTexts(b []byte, texts ...string) []byte {
	for _, text := range texts {
		b = append(binary.AppendUvarint(b, uint64(len(text))), text...)
	}
	return b
}
