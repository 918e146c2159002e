package budget

import (
	"cmp"
	"slices"

	"github.com/botbudget/botbudget/middleware/internal/keyed"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/request"
	"github.com/botbudget/botbudget/signature"
)

// A Claim is what a request asks of the budgets. The zero Claim asks nothing.
type Claim struct {
	Cost int64
	// Tokens is the estimate for limits on tokens. If it is zero they cannot refuse the
	// request, and count only what its handler reports.
	Tokens int64
	// Retries is nil unless the request is under the retry budget.
	Retries *RetryRule
	// Once is a signature whose nonce must be new, or nil.
	Once *signature.Result
	// Spare is how many limits are expected after the first set. It only saves copying.
	Spare int

	// enforced holds the limits that can refuse, and trial those in shadow mode.
	enforced, trial lines
	// unchecked holds the limits on tokens, while there is no estimate.
	unchecked lines
	// field is the members of RateLimit-Policy.
	field        string
	awaitsAnswer bool
}

// A RetryRule puts requests under the retry budget.
type RetryRule struct {
	// Ratio is the share of a retry that a first attempt earns.
	Ratio float64
	// Trial says that the rule is in shadow mode.
	Trial bool
}

// Terms are how a request is under a set of limits.
type Terms struct {
	// Fixed is what it costs there, if that is not the claim's Cost.
	Fixed int64
	// Trial says that the limits are in shadow mode.
	Trial bool
}

// Add puts the claim under more limits, at its Cost. If the request cannot be read for a limit's key,
// that limit is keyed on the caller, and the error says why.
func (c *Claim) Add(
	set *limits.Set, terms Terms, req *request.Request, payer *limits.Payer, inherits keyed.Inherits,
) (err error) {
	into := &c.enforced
	if terms.Trial {
		into = &c.trial
	}
	if *into == nil {
		*into = make(lines, 0, len(set.Limits)+c.Spare)
	}
	for _, l := range set.Limits {
		c.awaitsAnswer = c.awaitsAnswer || l.Unit == limits.UnitFailures
		line := limits.Line{Compiled: l, Fixed: terms.Fixed, Reserved: l.Reserve(cmp.Or(terms.Fixed, c.Cost), c.Tokens)}
		var owners []string
		if l.Key != nil {
			var unread error
			owners, unread = l.Key.Owners(req.Own(), req.Call, &payer.Identity, &req.Bodies, inherits)
			err = cmp.Or(err, unread)
		}
		if len(owners) == 0 {
			owners = []string{l.Owner(payer)}
		}
		for _, line.Owner = range owners {
			if l.Unit == limits.UnitTokens && c.Tokens == 0 {
				c.unchecked = c.unchecked.plus(&line)
			} else {
				*into = into.plus(&line)
			}
		}
	}
	if !terms.Trial && terms.Fixed == 0 {
		c.field = joinMembers(c.field, set.Field)
	}
	return err
}

func joinMembers(list, more string) string {
	if list == "" || more == "" {
		return list + more
	}
	return list + ", " + more
}

// Empty reports whether the claim is under no limit.
func (c *Claim) Empty() bool { return len(c.enforced)+len(c.trial) == 0 }

// EnforcedOnly returns the claim of a request that shadow mode would have refused
// already. The limits on trial must not count it, and those that are enforced must.
func (c Claim) EnforcedOnly() Claim {
	if len(c.enforced) == 0 {
		return Claim{}
	}
	c.trial = nil
	if c.Retries != nil && c.Retries.Trial {
		c.Retries = nil
	}
	return c
}

// lines are buckets that are charged together, each once.
type lines []limits.Line

// plus returns the lines with one more. A bucket that is there already is charged the larger amount.
func (ls lines) plus(l *limits.Line) lines {
	i := ls.index(l)
	if i < 0 {
		return append(ls, *l)
	}
	if l.Reserved > ls[i].Reserved {
		ls[i].Fixed, ls[i].Reserved = l.Fixed, l.Reserved
	}
	return ls
}

// with returns all of both.
func (ls lines) with(more lines) lines {
	for i := range more {
		ls = ls.plus(&more[i])
	}
	return ls
}

// without returns the lines whose buckets are not among the others.
func (ls lines) without(others lines) lines {
	return slices.DeleteFunc(ls, func(l limits.Line) bool { return others.index(&l) >= 0 })
}

func (ls lines) index(l *limits.Line) int {
	for i := range ls {
		if ls[i].SameBucket(l) {
			return i
		}
	}
	return -1
}

// putOwnFirst moves to the front, where the fallback finds them, the caller's own buckets
// and those whose last figure it can go on from. It counts them.
func (ls lines) putOwnFirst() (own int) {
	for i := range ls {
		if !ls[i].Own && ls[i].Resets == "" {
			continue
		}
		if own < i {
			l := ls[i]
			copy(ls[own+1:], ls[own:i])
			ls[own] = l
		}
		own++
	}
	return own
}
