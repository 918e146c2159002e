package page

import (
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/refusal"
)

// A cause is why a request was refused, as far as a person cares.
type cause uint8

const (
	denied cause = iota
	signedOut
	lacksPass
	busy
	lookupFailed
	blockedByOperator
	blockedByLimit
	spentByAccount
	spentByAddress
	spentByOthers
	spentByLikeRequests
	failedTooOften
	tooCostly
	tooManyAtOnce
	repeating
	recovering
	tooLarge
	unreadable
)

var wordsFor = [...]struct{ title, message string }{
	denied:    {"This page is not available to you", "The site's rules do not allow this request."},
	signedOut: {"Please sign in", "This page is for people who are signed in to the site."},
	lacksPass: {"This page needs a cookie", "This site uses a cookie to tell readers from programs, and your browser did not send it."},
	busy:      {"This site is busy", "It has more requests than it can serve just now."},
	lookupFailed: {"This site has a problem",
		"It could not look up your account just now. The fault is the site's, not yours."},
	blockedByOperator: {"You are blocked", "The people who run this site have blocked you, or your network, for a time."},
	blockedByLimit: {"Blocked for a time",
		"One of this site's limits was crossed, so it has blocked requests like this one. Trying sooner will not help."},
	spentByAccount: {"You have reached your limit", "Your account has used all that this site allows it for now."},
	spentByAddress: {"Too many requests",
		"This site has had more requests than it allows, from you or from others on your network."},
	spentByOthers:       {"Too many requests", "You share a limit with others on your network, and it is used up."},
	spentByLikeRequests: {"Too many requests", "This site has had more requests like this one than it allows."},
	failedTooOften:      {"Too many failed attempts", "More attempts like this one have failed than this site allows."},
	tooCostly: {"This request is too big",
		"It asks for more than this site allows you at once, so waiting will not help."},
	tooManyAtOnce: {"Too many requests at once", "Earlier requests, from you or from your network, have not finished."},
	repeating:     {"This request keeps failing", "It has failed many times, so this site has paused it."},
	recovering:    {"This site has a problem", "It could not answer a moment ago, and needs a pause to recover."},
	tooLarge:      {"This is too large", "What was sent is larger than this site takes here."},
	unreadable:    {"This request could not be read", "What was sent is not in the form that this site expects."},
}

func causeOf(n *refusal.Notice) cause {
	switch n.Reason {
	case refusal.Quota:
		return causeOfQuota(n)
	case refusal.SignIn:
		return signedOut
	case refusal.PassRequired:
		return lacksPass
	case refusal.OverCapacity:
		return busy
	case refusal.LookupFailed:
		return lookupFailed
	case refusal.Blocked:
		if n.Limit == nil {
			return blockedByOperator
		}
		return blockedByLimit
	case refusal.CostTooHigh:
		return tooCostly
	case refusal.TooManyInFlight, refusal.Held:
		return tooManyAtOnce
	case refusal.Retry:
		if n.AfterOutage {
			return recovering
		}
		return repeating
	case refusal.TooLarge:
		return tooLarge
	case refusal.Ambiguous:
		return unreadable
	}
	return denied
}

func causeOfQuota(n *refusal.Notice) cause {
	switch l := n.Limit; {
	case l.Per == limits.PerAll:
		return busy
	case l.Unit == limits.UnitFailures:
		return failedTooOften
	case l.Key != nil:
		return spentByLikeRequests
	case l.Per != limits.PerCaller:
		return spentByOthers
	case n.HasAccount:
		return spentByAccount
	}
	return spentByAddress
}
