// Package advice finds changes to a policy in a log, replays each, and keeps those
// that refuse more, but no more of people's requests.
package advice

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/accesslog"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/people"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/policyfile"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/tape"
	"github.com/botbudget/botbudget/middleware"
)

// minGain is the fewest further refusals that are worth a rule.
const minGain = 10

// Advice is what to change, and the effect of it all.
type Advice struct {
	Changes []Change `json:"changes"`
	// Dropped lists the changes that would have refused people.
	Dropped []Change `json:"dropped,omitempty"`
	// Requests, From and To give the part of the log that changes were found in and tried on.
	Requests int64     `json:"requests"`
	From     time.Time `json:"from"`
	To       time.Time `json:"to"`
	// Together is the effect of all Changes.
	Together Effect `json:"together"`
	// CountFailures names the given policy's tiers, routes and guards that count failures.
	CountFailures []string `json:"count_failures,omitempty"`
	// Edit is what Changes add to the policy.
	Edit policyfile.Edit `json:"-"`
}

// A Change is one suggestion.
type Change struct {
	// Kind is "login", "failing-path", "expensive-path", "robots", "swarm" or "gate".
	Kind string `json:"kind"`
	Why  string `json:"why"`
	// Guard names the guard that the change adds, if it adds one.
	Guard string `json:"guard,omitempty"`
	// YAML holds the keys that it adds.
	YAML string `json:"yaml"`
	// BehindAuth says what the change loses behind forward-auth, if anything.
	BehindAuth string `json:"behind_auth,omitempty"`
	// Effect is that of this change alone, or nil if a log cannot show it.
	Effect *Effect `json:"effect,omitempty"`
}

// An Effect counts refusals beyond those of the given policy.
type Effect struct {
	MoreRefused       int64 `json:"more_refused"`
	MorePeopleRefused int64 `json:"more_people_refused"`
	MoreUnsureRefused int64 `json:"more_unsure_refused"`
}

func (e Effect) harms() bool { return e.MorePeopleRefused > 0 || e.MoreUnsureRefused > 0 }

func (e Effect) minus(base Effect) Effect {
	return Effect{e.MoreRefused - base.MoreRefused, e.MorePeopleRefused - base.MorePeopleRefused, e.MoreUnsureRefused - base.MoreUnsureRefused}
}

// An Engine decides entries under one policy, starting with full buckets.
type Engine interface {
	Refuses(*accesslog.Entry) bool
	Close()
}

// An Adviser advises on one policy and one log.
type Adviser struct {
	Policy    middleware.Config
	Tape      tape.Tape
	Verdict   func(people.Client) people.Verdict
	NewEngine func(middleware.Config) (Engine, error)
	// Swarm says that the log has one, and Swarmed has globs for where it mostly goes.
	Swarm   bool
	Swarmed []string
}

// Advise plays the tape once to find candidates, and again for each that it tries.
func (a *Adviser) Advise(ctx context.Context) (*Advice, error) {
	found := newEvidence()
	if err := a.Tape.Play(func(item *tape.Item) error { found.add(item); return ctx.Err() }); err != nil {
		return nil, err
	}
	advice := &Advice{Changes: []Change{}, Requests: found.requests, From: found.from, To: found.to, CountFailures: failureCounters(a.Policy)}
	if a.Swarm {
		a.addSwarm(advice)
	}
	if err := a.tryAll(ctx, advice, found.candidates()); err != nil {
		return nil, err
	}
	a.addGate(advice, found)
	return advice, nil
}

func (a *Adviser) tryAll(ctx context.Context, advice *Advice, candidates []candidate) error {
	if len(candidates) == 0 {
		return nil
	}
	base, err := a.refusals(ctx, advice.Edit, nil)
	for i := 0; err == nil && i < len(candidates); i++ {
		err = a.try(ctx, advice, candidates[i], base)
	}
	return err
}

// try adds the first form of c that harms nobody, alone or with the changes so far.
func (a *Adviser) try(ctx context.Context, advice *Advice, c candidate, base Effect) error {
	var change Change
	for _, guard := range c.forms {
		guard.Name = a.freeName(guard.Name, advice.Edit.Guards)
		alone, err := a.refusals(ctx, advice.Edit, []middleware.Guard{guard})
		if alone = alone.minus(base); err != nil {
			return err
		}
		if !alone.harms() && alone.MoreRefused < minGain {
			break
		}
		guards, together := append(slices.Clone(advice.Edit.Guards), guard), alone
		if !alone.harms() && len(guards) > 1 {
			if together, err = a.refusals(ctx, advice.Edit, guards); err != nil {
				return err
			}
			together = together.minus(base)
		}
		change = Change{Kind: c.kind, Why: c.why, YAML: policyfile.Edit{Guards: []middleware.Guard{guard}}.YAML(), Effect: &alone}
		change.Guard, change.BehindAuth = guard.Name, behindAuth(guard)
		if together.harms() {
			change.Effect = &together
			continue
		}
		if together.MoreRefused > advice.Together.MoreRefused {
			advice.Changes, advice.Edit.Guards, advice.Together = append(advice.Changes, change), guards, together
		}
		return nil
	}
	if change.Effect != nil {
		advice.Dropped = append(advice.Dropped, change)
	}
	return nil
}

// refusals replays the tape under the policy with more guards, and with the edit's passes.
func (a *Adviser) refusals(ctx context.Context, edit policyfile.Edit, guards []middleware.Guard) (n Effect, err error) {
	policy := a.Policy
	policy.Guards = slices.Concat(policy.Guards, guards)
	if edit.Passes {
		policy.VisitorSecrets = []string{middleware.AutoSecret}
	}
	engine, err := a.NewEngine(policy)
	if err != nil {
		return n, err
	}
	err = a.Tape.Play(func(item *tape.Item) error {
		if engine.Refuses(&item.Entry) {
			n.MoreRefused++
			switch a.Verdict(item.Client) {
			case people.Person:
				n.MorePeopleRefused++
			case people.Unsure:
				n.MoreUnsureRefused++
			case people.Program:
			}
		}
		return ctx.Err()
	})
	engine.Close()
	return n, err
}

func (a *Adviser) freeName(stem string, added []middleware.Guard) string {
	taken, name := slices.Concat(a.Policy.Guards, added), stem
	for n := 2; slices.ContainsFunc(taken, func(g middleware.Guard) bool { return g.Name == name }); n++ {
		name = stem + "-" + strconv.Itoa(n)
	}
	return name
}

// Tried counts the changes that were replayed.
func (a *Advice) Tried() (n int) {
	for _, c := range a.Changes {
		if c.Effect != nil {
			n++
		}
	}
	return n
}
