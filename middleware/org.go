package middleware

import (
	"context"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/keyed"
	"github.com/botbudget/botbudget/middleware/internal/ledger"
	"github.com/botbudget/botbudget/middleware/internal/request"
	"github.com/botbudget/botbudget/middleware/internal/route"
)

// orgSource stands where a resolver's name does, for all of an Org's accounts.
const orgSource = "org"

// orgNamed returns the identity that stands for an organisation. Its name may be quoted.
func orgNamed(org string) identity.Identity {
	org = strings.TrimSpace(org)
	if plain, err := strconv.Unquote(org); err == nil && org[0] == '"' {
		org = plain
	}
	return identity.Identity{Tier: identity.TierAccount, Source: orgSource, Caller: orgCaller(org), Org: org}
}

// orgCaller returns the name that orgNamed reads as org.
func orgCaller(org string) string {
	quoted := strconv.Quote(org)
	if quoted != `"`+strings.TrimSpace(org)+`"` {
		return orgSource + ":" + quoted
	}
	return orgSource + ":" + org
}

func isOrg(id *identity.Identity) bool { return id.Source == orgSource && id.Subject == "" }

// An organisation's block is under its exact name, unless it is the heir of the folded one.
// Then a second entry, which blocks nobody, keeps its spelling for [Middleware.Blocks].
const exactBlock, heirSpelling = "*org:", "*heir:"

func foldedBlock(org string) string { return orgSource + ":" + route.Fold(strings.TrimSpace(org)) }

// orgBlockedFor asks who inherits only while the folded name is blocked.
func (m *Middleware) orgBlockedFor(org string, now time.Time, inherits keyed.Inherits) time.Duration {
	wait := m.meter.Ledger.BlockedFor(exactBlock+org, now)
	folded := foldedBlock(org)
	if inherited := m.meter.Ledger.BlockedFor(folded, now); inherited > wait && inherits(folded, org) {
		return inherited
	}
	return wait
}

// blockNames returns the entries that block a caller for d, where 0 lifts the block.
func (m *Middleware) blockNames(ctx context.Context, now time.Time, id *identity.Identity, d time.Duration) ([]string, error) {
	if !isOrg(id) {
		return []string{id.Caller}, nil
	}
	ask := m.meter.Ledger.Claim
	if d == 0 {
		ask = m.meter.Ledger.WouldInherit
	}
	folded := foldedBlock(id.Org)
	inherits, err := ask(ctx, now, folded, id.Org)
	if inherits {
		return []string{heirSpelling + id.Org, folded}, err
	}
	return []string{exactBlock + id.Org}, err
}

// withOrgsSpelled returns the names of blocks as [Middleware.Caller] takes them, and the
// entries that are no blocks.
func withOrgsSpelled(stored map[limiter.BlockID]string) (names map[limiter.BlockID]string, spellings map[limiter.BlockID]bool) {
	names, spellings = maps.Clone(stored), map[limiter.BlockID]bool{}
	for id, name := range stored {
		if org, ok := strings.CutPrefix(name, exactBlock); ok {
			names[id] = orgCaller(org)
		}
		if org, ok := strings.CutPrefix(name, heirSpelling); ok {
			names[limiter.BlockIDOf(foldedBlock(org))] = orgCaller(org)
			spellings[id] = true
		}
	}
	return names, spellings
}

// heirsFor finds heirs for a request, which claims a name that has none.
func (m *Middleware) heirsFor(req *request.Request) keyed.Inherits {
	return func(folded, id string) bool { return m.meter.Ledger.Inherits(req.HTTP.Context(), req.Now, folded, id) }
}

// An inquiry finds heirs for an operator. It claims nothing, and keeps the first error.
type inquiry struct {
	ctx    context.Context
	now    time.Time
	ledger *ledger.Ledger
	err    error
	// answers spares the store a question for each limit of each route.
	answers map[[2]string]bool
}

func (q *inquiry) inherits(folded, id string) bool {
	question := [2]string{folded, id}
	if q.answers == nil {
		q.answers = map[[2]string]bool{}
	}
	if _, asked := q.answers[question]; !asked && q.err == nil {
		q.answers[question], q.err = q.ledger.WouldInherit(q.ctx, q.now, folded, id)
	}
	return q.answers[question]
}
