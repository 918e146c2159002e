package statuspage

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/clientaddr"
	"github.com/botbudget/botbudget/middleware"
)

const (
	maxQueryBytes = 2048
	// usageTimeout keeps the page quick while the store is not.
	usageTimeout = 2 * time.Second
)

// A lookup answers "why is this caller refused?".
type lookup struct {
	Query  string        `json:"query"`
	Caller string        `json:"caller,omitempty"`
	Tier   identity.Tier `json:"tier,omitempty"`
	// Error says why there is no usage.
	Error     string          `json:"error,omitempty"`
	Blocked   seconds         `json:"blocked_seconds"`
	BlockMode middleware.Mode `json:"block_mode,omitempty"`
	Unlisted  []string        `json:"unlisted,omitempty"`
	Usage     []usageRow      `json:"usage"`
	Refusals  []refusalRow    `json:"refusals"`
	Seen      []seenRow       `json:"seen_at_address"`
}

type usageRow struct {
	limit
	Route     string          `json:"route,omitempty"`
	Guard     string          `json:"guard,omitempty"`
	Remaining int64           `json:"remaining"`
	Held      int64           `json:"held,omitempty"`
	Reset     seconds         `json:"reset_seconds"`
	Blocked   bool            `json:"blocked"`
	Mode      middleware.Mode `json:"mode"`
}

// Spent reports that the limit admits nothing now.
func (u usageRow) Spent() bool { return u.Blocked || u.Remaining <= 0 }

// InUse leaves out the limits that are whole, which most are.
func (l *lookup) InUse() []usageRow {
	return slices.DeleteFunc(slices.Clone(l.Usage), func(u usageRow) bool { return u.Remaining-u.Held >= u.Quota && !u.Blocked })
}

type refusalRow struct {
	refusal
	tally
}

type seenRow struct {
	named
	tally
	// Refusal is the caller's latest, at any address.
	Refusal *refusalRow `json:"latest_refusal,omitempty"`
}

// lookUp returns nil if no caller is asked for.
func (p *Page) lookUp(ctx context.Context, m *middleware.Middleware, query string) *lookup {
	if query = strings.TrimSpace(query); query == "" {
		return nil
	}
	l := &lookup{Query: query, Usage: []usageRow{}, Refusals: []refusalRow{}, Seen: []seenRow{}}
	if len(query) > maxQueryBytes {
		l.Query, l.Error = clip(query), "a name has at most 2,048 bytes"
		return l
	}
	if peer, err := netip.ParseAddrPort(query); err == nil { // as many logs write an address
		query = peer.Addr().String()
	}
	id, err := m.Caller(query)
	if err == nil {
		l.Caller, l.Tier = id.Caller, id.Tier
		err = l.readUsage(ctx, m, id)
	}
	if err != nil {
		l.Error = strings.TrimPrefix(err.Error(), "botbudget: ")
	}

	now := p.now()
	p.mu.Lock()
	defer p.mu.Unlock()
	l.Refusals = p.refusalsOf(clip(cmp.Or(id.Caller, query)), now)
	for _, seen := range p.history.seenAt.get(clientaddr.Metered(id.Addr), now) {
		row := seenRow{named: seen.value, tally: seen.tally}
		if refusals := p.refusalsOf(row.Caller, now); len(refusals) > 0 {
			row.Refusal = &refusals[0]
		}
		l.Seen = append(l.Seen, row)
	}
	return l
}

func (p *Page) refusalsOf(caller string, now time.Time) []refusalRow {
	rows := []refusalRow{}
	for _, r := range p.history.refusals.get(caller, now) {
		rows = append(rows, refusalRow{r.value, r.tally})
	}
	return rows
}

// readUsage puts the limits that are spent first.
func (l *lookup) readUsage(ctx context.Context, m *middleware.Middleware, id identity.Identity) error {
	ctx, cancel := context.WithTimeout(ctx, usageTimeout)
	defer cancel()
	usage, err := m.Usage(ctx, id)
	if err != nil {
		return err
	}
	l.Blocked, l.BlockMode, l.Unlisted = roundUp(usage.BlockedFor), usage.BlockMode, usage.Unlisted
	for _, u := range usage.Limits {
		l.Usage = append(l.Usage, usageRow{
			limit: limitsOf([]middleware.Limit{u.Limit})[0], Route: u.Route, Guard: u.Guard,
			Remaining: max(u.Remaining, 0), Held: u.Held, Reset: roundUp(u.Reset), Blocked: u.Blocked, Mode: u.Mode,
		})
	}
	slices.SortStableFunc(l.Usage, func(a, b usageRow) int { return cmp.Compare(one(b.Spent()), one(a.Spent())) })
	return nil
}

func roundUp(d time.Duration) seconds { return seconds((d + time.Second - 1) / time.Second) }

// About rounds a wait up, to a unit that can be read at a glance.
func (s seconds) About() seconds {
	for _, unit := range []seconds{86400, 3600, 60} {
		if s > 2*unit {
			return (s + unit - 1) / unit * unit
		}
	}
	return s
}
