// Package replay runs logged requests through the middleware in shadow mode, on
// the log's clock and with no network, and reports what a policy would have done.
//
// Every figure is counted from the middleware's own Decisions. Every table is
// bounded, so memory does not grow with the number of lines.
package replay

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/accesslog"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/advice"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/robots"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/tape"
	"github.com/botbudget/botbudget/middleware"
)

// Config configures [Run].
type Config struct {
	_ [0]func()

	// Policy is the policy to try. Its modes, store, resolvers, observer and
	// clock are not used. The zero value is the default policy.
	Policy middleware.Config
	// PolicyFile is the file that Policy was loaded from, or "" for the default policy.
	// The report shows its text with the suggested changes.
	PolicyFile string
	// Window is how far out of order lines may be; see [accesslog.NewReader].
	Window time.Duration
	// Robots, if set, is the robots.txt to hold bots to.
	Robots *robots.File
	// Thorough tries changes on the whole log, which is kept in a temporary file.
	// Otherwise they are tried on its busiest stretch.
	Thorough bool
}

// Run replays the sources, merged in time order. Some may be empty, as a log
// just rotated is, but not all: that would read as "nobody would be refused".
func Run(ctx context.Context, cfg Config, sources []accesslog.Source) (*Report, error) {
	e, err := newEngine(cfg.Policy)
	if err != nil {
		return nil, err
	}
	defer e.close()
	t := newTally(cfg)
	if cfg.Thorough {
		if t.tape, err = tape.Whole(); err != nil {
			return nil, err
		}
	}
	defer t.tape.Close()
	reader := accesslog.NewReader(sources, cfg.Window)
	if err := each(ctx, reader, e.decide, t.add); err != nil {
		return nil, err
	}
	stats := reader.Stats()
	if stats.Entries == 0 {
		return nil, nothingToReplay(sources, stats)
	}
	r := t.report(stats)
	adviser := advice.Adviser{
		Policy: cfg.Policy, Tape: t.tape, Verdict: t.people.Verdict, NewEngine: newTrial, Swarm: r.Swarm != nil, Swarmed: r.Swarm.mainPaths(),
	}
	if r.Advice, err = adviser.Advise(ctx); err != nil {
		return nil, err
	}
	r.policyName = printable(cmp.Or(cfg.PolicyFile, "the default policy"))
	r.proposal = propose(r.Advice.Edit, cfg.PolicyFile)
	r.Answers = r.answers()
	return r, nil
}

// A trial is an engine that replays a suggested policy.
type trial struct{ engine *engine }

func newTrial(policy middleware.Config) (advice.Engine, error) {
	e, err := newEngine(policy)
	return trial{e}, err
}

func (t trial) Refuses(entry *accesslog.Entry) bool {
	return t.engine.decide(entry).Outcome == middleware.OutcomeWouldRefuse
}

func (t trial) Close() { t.engine.close() }

func nothingToReplay(sources []accesslog.Source, stats accesslog.Stats) error {
	which := "every log"
	if len(sources) == 1 {
		which = sources[0].Name
	}
	if stats.Subrequests > 0 {
		return fmt.Errorf("%s has only requests that the proxy or CDN made itself, and none of callers", which)
	}
	return fmt.Errorf("%s is empty or has only blank lines; replay reads %s", which, accesslog.KnownFormats)
}
