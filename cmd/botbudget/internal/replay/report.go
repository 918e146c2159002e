package replay

import (
	"time"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/advice"
	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// listed is the most rows in a list of callers.
const listed = 20

// A Report is what a policy would have done to the requests in a log. Its JSON
// form is the output of "botbudget replay --json".
type Report struct {
	// Answers puts the next six fields in plain sentences.
	Answers   []Answer       `json:"answers"`
	Usage     Usage          `json:"usage"`
	Costliest []Spender      `json:"costliest"`
	People    People         `json:"people"`
	Swarm     *Swarm         `json:"swarm,omitempty"`
	Advice    *advice.Advice `json:"advice"`
	// Suggested is the file that the advice was written to.
	Suggested string `json:"suggested_policy,omitempty"`
	// dominant is the address that sent most of the log, if one did.
	dominant string
	// policyName is what sentences call the policy that was tried.
	policyName string
	proposal   proposal
	// capacityOnTrial says that the policy's capacity has a shadow mode of its own.
	capacityOnTrial bool

	// Recorded is what did happen. All else is what the policy would do.
	Recorded Recorded `json:"recorded"`

	// Lines is Requests + Blank + Skipped.
	Lines    int64 `json:"lines"`
	Requests int64 `json:"requests"`
	Blank    int64 `json:"blank"`
	Skipped  int64 `json:"skipped"`
	// Subrequests are the Skipped lines that record a proxy's own requests.
	Subrequests int64 `json:"subrequests,omitempty"`
	// Late and NotHTTP are among the Requests.
	Late         int64            `json:"late"`
	NotHTTP      int64            `json:"not_http"`
	FirstSkipped *Line            `json:"first_skipped,omitempty"`
	Formats      map[string]int64 `json:"formats"`
	From         time.Time        `json:"from,omitzero"`
	To           time.Time        `json:"to,omitzero"`

	// Refused counts the requests that enforcing would have refused, and Cost is
	// what the others were charged.
	Refused int64 `json:"refused"`
	Cost    int64 `json:"cost"`
	Retries int64 `json:"retries"`
	// Tiers and Kinds count all requests, refused or not.
	Tiers         map[identity.Tier]int64      `json:"tiers"`
	Kinds         map[identity.Kind]int64      `json:"kinds"`
	Outcomes      map[middleware.Outcome]int64 `json:"outcomes"`
	RefusedByTier map[identity.Tier]int64      `json:"refused_by_tier"`
	RefusedByKind map[identity.Kind]int64      `json:"refused_by_kind"`
	Timeline      []Period                     `json:"timeline,omitempty"`

	// Exemptions counts the requests that each guard exempts.
	Exemptions map[string]int64 `json:"exemptions,omitempty"`

	Limits          []LimitRefusals  `json:"limits,omitempty"`
	RefusedCallers  []CallerRefusals `json:"refused_callers,omitempty"`
	ClaimedCrawlers []Bot            `json:"claimed_crawlers,omitempty"`
	RetryLoops      []RetryLoop      `json:"retry_loops,omitempty"`
	// Tireless lists the busiest of the TirelessCallers.
	Tireless        []Tireless `json:"tireless,omitempty"`
	TirelessCallers int64      `json:"tireless_callers"`

	Suggestions      []Suggestion `json:"suggestions,omitempty"`
	SuggestionMethod string       `json:"suggestion_method"`

	// SEOCrawlers lists the costly ones, and RobotsTxt has lines that turn them away.
	SEOCrawlers   []Bot  `json:"seo_crawlers,omitempty"`
	RobotsTxt     string `json:"robots_txt,omitempty"`
	RobotsChecked bool   `json:"robots_checked"`
	IgnoredRobots []Bot  `json:"ignored_robots,omitempty"`

	// Notes says what the figures cannot show.
	Notes []string `json:"notes,omitempty"`
}

func (r *Report) unreadable() int64 { return r.Skipped - r.Subrequests }

// A Line is a line of a log.
type Line struct {
	File string `json:"file"`
	Line int64  `json:"line"`
	Text string `json:"text"`
}

// A Period is one step of the timeline.
type Period struct {
	Start   time.Time               `json:"start"`
	Served  map[identity.Tier]int64 `json:"served"`
	Refused int64                   `json:"refused"`
	// Kinds counts all requests, refused or not.
	Kinds map[identity.Kind]int64 `json:"kinds"`
}

// A Cause is why requests would be refused. Limit and Per are empty if the
// Reason is not a limit.
type Cause struct {
	Tier   identity.Tier     `json:"tier"`
	Route  string            `json:"route"`
	Reason middleware.Reason `json:"reason"`
	Guard  string            `json:"guard,omitempty"`
	Limit  string            `json:"limit,omitempty"`
	Per    middleware.Per    `json:"per,omitempty"`
}

// LimitRefusals counts the refusals of one cause.
type LimitRefusals struct {
	Cause
	Refused int64 `json:"refused"`
}

// CallerRefusals counts one caller's refusals by one limit. Limit holds the
// reason if that is not a limit.
type CallerRefusals struct {
	Caller  string `json:"caller"`
	Tier    string `json:"tier"`
	Kind    string `json:"kind"`
	Route   string `json:"route"`
	Guard   string `json:"guard,omitempty"`
	Limit   string `json:"limit"`
	Refused int64  `json:"refused"`
}

// A RetryLoop counts one caller's retries of one endpoint.
type RetryLoop struct {
	Caller   string `json:"caller"`
	Endpoint string `json:"endpoint"`
	Retries  int64  `json:"retries"`
}

// Tireless is a caller's longest stretch, of an hour or more, without a pause of
// five minutes.
type Tireless struct {
	Caller   string        `json:"caller"`
	Tier     identity.Tier `json:"tier"`
	From     time.Time     `json:"from"`
	To       time.Time     `json:"to"`
	Requests int64         `json:"requests"`
}

// A Suggestion holds percentiles of callers' peak spending in a window, and
// either the Quota that follows from them or why it is Withheld.
type Suggestion struct {
	Tier     identity.Tier `json:"tier"`
	Window   string        `json:"window"`
	Callers  int64         `json:"callers"`
	P50      int64         `json:"p50"`
	P95      int64         `json:"p95"`
	P99      int64         `json:"p99"`
	Max      int64         `json:"max"`
	Quota    int64         `json:"quota,omitempty"`
	Withheld string        `json:"withheld,omitempty"`
}

// A Bot counts requests by the name in their User-Agent, which is unproved.
type Bot struct {
	Name     string `json:"name"`
	Requests int64  `json:"requests"`
}
