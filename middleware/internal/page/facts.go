package page

import (
	"net/http"
	"time"

	"github.com/botbudget/botbudget/middleware/internal/refusal"
	"github.com/botbudget/botbudget/problem"
)

// Facts is all that a page depends on. None of it is the caller's text.
type Facts struct {
	Status int
	// Code is the refusal's.
	Code string
	// Wait is in seconds, and zero if waiting will not help.
	Wait int64
	// Reloads says that the page will reload itself.
	Reloads bool
	// CookiesOff says that it did, and that the browser had not kept its pass.
	CookiesOff bool
	// Sent says that the request was not a GET, so that something was not saved.
	Sent bool

	cause cause
	// fromElsewhere says that another origin led here.
	fromElsewhere bool
	// until is the Unix time, in minutes, at which a long wait is over. It is zero for any other.
	until int64

	SignupURL string
}

// FactsOf returns those of a page that answers r, and does not reload.
func FactsOf(n *refusal.Notice, r *http.Request) Facts {
	f := Facts{
		Status: n.Status(), Code: string(n.Reason), Wait: problem.Seconds(n.Wait), Sent: !isRead(r),
		cause: causeOf(n), fromElsewhere: IsFromElsewhere(r), SignupURL: n.SignupURL,
	}
	if n.IsLong() {
		f.until = n.At.Add(n.Wait+time.Minute-1).Unix() / 60
	}
	return f
}

// OffersLink reports whether to link to the page itself. Following that would pass off a request
// from another origin as one from this.
func (f Facts) OffersLink() bool {
	return (f.Wait > 0 || f.Reloads || f.CookiesOff) && !f.Sent && !f.fromElsewhere
}

// Title is the page's heading.
func (f Facts) Title() string {
	switch {
	case f.Reloads:
		return "One moment"
	case f.CookiesOff:
		return "Please allow cookies"
	}
	return wordsFor[f.cause].title
}

// Message says what happened.
func (f Facts) Message() string {
	if !f.Reloads && !f.CookiesOff {
		return wordsFor[f.cause].message
	}
	why := "This site uses a cookie to tell readers from programs."
	if f.cause == busy {
		why = "This site has a lot of requests just now, and uses a cookie to tell readers from programs."
	}
	if f.Reloads {
		return why + " The page will reload by itself in a few seconds."
	}
	return why + " Your browser did not keep it, so cookies may be off. The cookie does not name you."
}

// Advice says what to do, and is empty if there is nothing.
//
// After a form, the advice is the browser's own reload. That sends the same body, files and
// passwords too, in one request, and still says which site it came from. Going back may
// fetch the form again, which spends a request and empties the fields.
func (f Facts) Advice() string {
	switch {
	case f.Reloads:
		return ""
	case f.Sent && f.Wait == 0:
		return "What you sent was not saved."
	case f.Sent:
		return "What you sent was not saved, but your browser still has it: keep this page open, and do not go back. " +
			"Wait " + f.howLong() + ", then use your browser's Reload button, and agree to send the form again."
	case f.CookiesOff && f.Wait == 0:
		return "Allow cookies for this site, then load this page again." + notTheForm
	case f.CookiesOff:
		return "Allow cookies for this site, or wait " + f.howLong() + ", then load this page again." + notTheForm
	case f.cause == lacksPass:
		return "Open this page in a tab of its own, with cookies allowed."
	case f.Wait == 0:
		return ""
	}
	return "Wait " + f.howLong() + ", then load this page again." + notTheForm
}

// notTheForm is said of every GET, since nothing marks the one that a form was redirected to.
const notTheForm = " If sending a form brought you here, do not send it again: only this page was held back."

// howLong follows the word "wait".
func (f Facts) howLong() string {
	length := string(refusal.AppendRoughly(nil, f.Wait))
	if f.until == 0 {
		return length
	}
	return "until " + time.Unix(f.until*60, 0).UTC().Format("2 January 2006, 15:04 MST") + " (about " + length + ")"
}
