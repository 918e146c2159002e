package replay

import (
	"cmp"
	"slices"
	"strings"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/generations"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/people"
	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/stretch"
	"github.com/botbudget/botbudget/middleware"
)

// generationSize is how many other callers must appear before an idle one may
// be forgotten. The table holds twice as many.
const generationSize = 100_000

// windows are the spans that limits are suggested for.
var windows = [...]struct {
	name    string
	seconds int64
}{{"minute", 60}, {"hour", 60 * 60}, {"day", 24 * 60 * 60}}

// A callerTable follows each caller's rates and pauses. When it is full, the
// callers idle for longest are summed up and forgotten.
type callerTable struct {
	followed *generations.Table[callerKey, caller]

	peaks         map[identity.Tier]*[len(windows)]histogram
	tireless      []Tireless
	tirelessCount int64
	costliest     []Spender
	// busiest is the address with the most requests, whatever names they gave.
	busiest Spender
	// leastRefused holds the lowest peak of a caller that a limit of the window refused.
	leastRefused map[identity.Tier]people.Spending
}

type callerKey struct {
	tier identity.Tier
	name string
}

type caller struct {
	spent            [len(windows)]struct{ now, peak int64 }
	current, longest stretch.Stretch
	requests         int64
	// usage leaves out what is counted under a bot's name.
	usage     Usage
	refusedIn [len(windows)]bool
}

func newCallerTable(size int) *callerTable {
	t := &callerTable{
		leastRefused: map[identity.Tier]people.Spending{},
		peaks:        map[identity.Tier]*[len(windows)]histogram{},
	}
	t.followed = generations.New(size, t.sumUp)
	return t
}

// add counts a request that asked cost of its tier's own limits, and returns
// its caller and what that has now spent.
func (t *callerTable) add(d *middleware.Decision, cost int64) (_ *caller, spent people.Spending) {
	c, now := t.followed.Use(callerKey{d.Identity.Tier, d.Identity.Caller}), d.Time.Unix()
	last := c.current.Last().Unix()
	for i, w := range windows {
		s := &c.spent[i]
		if now/w.seconds != last/w.seconds {
			s.now = 0
		}
		s.now += cost
		s.peak, spent[i] = max(s.peak, s.now), s.now
		if d.Limit == w.name && d.Guard == "" && cost > 0 {
			c.refusedIn[i] = true
		}
	}
	c.requests++
	c.current.Add(d.Time)
	if c.current.Length() >= c.longest.Length() {
		c.longest = c.current
	}
	return c, spent
}

// finish sums up the callers that are left.
func (t *callerTable) finish() { t.followed.Finish() }

func (t *callerTable) rank(key callerKey, c *caller) {
	if c.usage.Requests > 0 {
		if t.costliest = append(t.costliest, Spender{key.name, c.usage}); len(t.costliest) > 2*listed {
			t.costliest = costliest(t.costliest)
		}
	}
	if c.requests > t.busiest.Requests && strings.HasPrefix(key.name, identity.SourceAddress+":") {
		t.busiest = Spender{key.name, Usage{Requests: c.requests}}
	}
	for i, refused := range c.refusedIn {
		if !refused {
			continue
		}
		if least := t.leastRefused[key.tier]; least[i] == 0 || c.spent[i].peak < least[i] {
			least[i] = c.spent[i].peak
			t.leastRefused[key.tier] = least
		}
	}
}

func (t *callerTable) sumUp(callers map[callerKey]*caller) {
	for key, c := range callers {
		t.rank(key, c)
		if c.spent[0].peak > 0 {
			if t.peaks[key.tier] == nil {
				t.peaks[key.tier] = &[len(windows)]histogram{{}, {}, {}}
			}
			for i, s := range c.spent {
				t.peaks[key.tier][i].add(s.peak)
			}
		}
		if s := c.longest; s.Length() >= stretch.Long {
			t.tirelessCount++
			t.tireless = append(t.tireless, Tireless{
				Caller: key.name, Tier: key.tier, Requests: s.Requests, From: s.First(), To: s.Last(),
			})
		}
	}
	t.costliest = costliest(t.costliest)
	slices.SortFunc(t.tireless, func(a, b Tireless) int {
		return cmp.Or(cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Caller, b.Caller))
	})
	t.tireless = t.tireless[:min(len(t.tireless), listed)]
}
