// Package advertise tells callers their limits, in RateLimit fields.
package advertise

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/problem"
)

// A Style says which of the older forms are sent too.
type Style struct{ Legacy, X bool }

// Fields is a response's RateLimit fields. The zero value has none.
type Fields struct {
	// values holds RateLimit-Policy and RateLimit.
	values [2]string
	older  http.Header
}

// SetPolicy sets the value of RateLimit-Policy.
func (f *Fields) SetPolicy(value string) { f.values[0] = value }

// Left returns the fields that say what is left of one limit: for how long if the request
// passed, and otherwise how long it must wait.
func (s Style) Left(l *limits.Compiled, state limiter.State, now time.Time) Fields {
	left := problem.Limit{Name: l.Label, Remaining: state.Remaining, Reset: state.Reset}
	if state.Wait > 0 {
		left.Reset = state.Wait
	}
	f := Fields{values: [2]string{1: left.String()}}
	if s.Legacy || s.X {
		f.older = http.Header{}
	}
	if s.Legacy {
		setOlder(f.older, "RateLimit-", l.Quota, left.Remaining, problem.Seconds(left.Reset))
	}
	if s.X {
		setOlder(f.older, "X-RateLimit-", l.Quota, left.Remaining, now.Add(left.Reset+time.Second-1).Unix())
	}
	return f
}

func setOlder(h http.Header, prefix string, quota, remaining, reset int64) {
	h.Set(prefix+"Limit", strconv.FormatInt(quota, 10))
	h.Set(prefix+"Remaining", strconv.FormatInt(remaining, 10))
	h.Set(prefix+"Reset", strconv.FormatInt(reset, 10))
}

// AddTo hands the fields over to h, and may be called once. RateLimit and RateLimit-Policy
// are lists, so a handler's own members stay.
func (f *Fields) AddTo(h http.Header) {
	addFields(h, f.values[:], f.older)
}

func addFields(h http.Header, values []string, older http.Header) {
	addMember(h, "Ratelimit-Policy", values[0:1:1])
	addMember(h, "Ratelimit", values[1:2:2])
	if older != nil {
		maps.Copy(h, older)
	}
}

func addMember(h http.Header, key string, member []string) {
	if member[0] == "" {
		return
	}
	if sent := h[key]; sent != nil {
		member = slices.Concat(sent, member)
	}
	h[key] = member
}

// A Header sets the fields of a refusal. Refusals come in floods, so their values share
// one array, as those of [http.Header.Clone] do.
type Header struct {
	fields http.Header
	values []string
}

// NewHeader adds f to h, and returns a Header that sets more.
func NewHeader(h http.Header, f Fields) Header {
	values := append(make([]string, 0, 8), f.values[:]...)
	addFields(h, values, f.older)
	return Header{h, values}
}

// Set replaces a field, whose name must be canonical.
func (h *Header) Set(name, value string) {
	h.values = append(h.values, value)
	h.fields[name] = slices.Clip(h.values[len(h.values)-1:])
}
