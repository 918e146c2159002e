package replay

import (
	"fmt"
	"net/http"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/accesslog"
	"github.com/botbudget/botbudget/middleware"
)

// Recorded counts what the logs say happened, under whatever was in force then.
type Recorded struct {
	// Decisions counts the lines of decision logs. Refused and WouldRefuse are among them.
	Decisions   int64 `json:"decisions"`
	Refused     int64 `json:"refused"`
	WouldRefuse int64 `json:"would_refuse"`
	// TooManyRequests counts the other lines that have the status 429.
	TooManyRequests int64 `json:"too_many_requests"`
}

func (r *Recorded) add(entry *accesslog.Entry) {
	if entry.Decision == nil {
		if entry.Status == http.StatusTooManyRequests {
			r.TooManyRequests++
		}
		return
	}
	r.Decisions++
	if entry.Decision.Outcome == string(middleware.OutcomeRefused) {
		r.Refused++
	}
	if entry.Decision.Outcome == string(middleware.OutcomeWouldRefuse) {
		r.WouldRefuse++
	}
}

// headlines say what did happen, if the logs tell, and then what the policy would do.
func (r *Report) headlines() (lines []string) {
	did := r.Recorded
	if did.Decisions > 0 {
		lines = append(lines, fmt.Sprintf("As logged, %s of %s requests (%s) were refused.",
			number(did.Refused), number(did.Decisions), percent(did.Refused, did.Decisions)))
	}
	if did.WouldRefuse > 0 {
		lines = append(lines, "Shadow mode served "+number(did.WouldRefuse)+" more that it would have refused.")
	}
	if did.TooManyRequests > 0 {
		lines = append(lines, fmt.Sprintf("As logged, %s of %s requests were answered with 429.",
			number(did.TooManyRequests), number(r.Requests-did.Decisions)))
	}
	return append(lines, fmt.Sprintf("Under %s, %s of %s requests (%s) would be refused.",
		r.policyName, number(r.Refused), number(r.Requests), percent(r.Refused, r.Requests)))
}
