package advice

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/paths"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/tape"
	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/topk"
)

// tracked is how many keys each ranking holds.
const tracked = 4096

// evidence is what a log says about its paths and crawlers. Its keys are fit for a glob.
type evidence struct {
	requests int64
	from, to time.Time

	posts    *topk.Sketch[answers]
	sections *topk.Sketch[load]
	pages    load
	// programs counts by section what was served to callers that name no browser.
	programs    *topk.Sketch[struct{}]
	trespassers *topk.Sketch[identity.Kind]
}

// answers counts the POSTs to one path.
type answers struct{ all, failed, unauthorised int64 }

type load struct {
	requests, bytes int64
	time            time.Duration
}

func newEvidence() *evidence {
	return &evidence{
		posts: topk.New[answers](tracked), sections: topk.New[load](tracked),
		programs: topk.New[struct{}](tracked), trespassers: topk.New[identity.Kind](tracked),
	}
}

func (e *evidence) add(item *tape.Item) {
	entry := &item.Entry
	if e.requests++; e.requests == 1 {
		e.from = entry.Time
	}
	e.to = entry.Time
	if item.Trespasser != "" {
		*e.trespassers.Add(item.Trespasser, 1) = item.Kind
	}
	if entry.Method == http.MethodPost {
		if p := paths.Clean(entry.Target); paths.IsLiteral(p) {
			e.posts.Add(strings.Clone(p), 1).add(entry.Status)
		}
	}
	if item.Kind != identity.KindBrowser && entry.Status < http.StatusBadRequest {
		e.programs.Add(strings.Clone(paths.Section(entry.Target)), 1)
	}
	// Parts of a file and upgraded connections are long or large by nature.
	if entry.Method != http.MethodGet || entry.Status != http.StatusOK || paths.IsAsset(entry.Target) {
		return
	}
	for _, l := range []*load{&e.pages, e.sections.Add(strings.Clone(paths.Section(entry.Target)), 1)} {
		l.requests, l.bytes, l.time = l.requests+1, l.bytes+entry.Bytes, l.time+entry.Duration
	}
}

func (a *answers) add(status int) {
	a.all++
	if status >= http.StatusBadRequest && status != http.StatusTooManyRequests {
		a.failed++
	}
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		a.unauthorised++
	}
}

func (e *evidence) servedPrograms(sections []string) bool {
	for _, served := range e.programs.Entries() {
		if slices.Contains(sections, served.Key) {
			return true
		}
	}
	return false
}
