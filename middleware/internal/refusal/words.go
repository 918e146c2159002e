package refusal

import (
	"strconv"
	"strings"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/keyed"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/retrybudget"
)

// detail states the part of the policy that refused.
func (n *Notice) detail() string {
	if n.Flaw != "" {
		return "The service must read this request to know what to charge it to."
	}
	switch n.Reason {
	case KindDenied:
		return "The " + n.Route + " routes are closed to callers of the kinds " + n.ClosedTo + "."
	case GuardDenied:
		return "The " + n.Guard + " rule denies this request."
	case SignIn:
		return "The service must know your account to serve this request."
	case PassRequired:
		return "The " + n.Guard + " rule keeps this page for browsers, and for programs that say who they are."
	case OverCapacity:
		return "The service works on a limited number of requests at once, and shares its time among kinds of caller."
	case LookupFailed:
		return "The service must look up a caller's account to know what it is allowed."
	case TooManyInFlight:
		return n.tier() + " allows each caller " + count(int64(n.InFlight), "requests") + " at once."
	case Retry:
		return n.tier() + " allows retries of " + strconv.FormatFloat(n.RetryRatio*100, 'g', 4, 64) +
			"% of first attempts, and beyond that " + number(n.Limit.Quota) + " per " + span(n.Limit.Window) + "."
	}
	if n.Limit == nil {
		return "The operator of this service can block a caller for a time."
	}
	var rates []string
	for _, l := range n.Limit.Siblings {
		rates = append(rates, n.rate(l))
	}
	if n.Guard != "" {
		return "The " + n.Guard + " rule allows " + strings.Join(rates, ", ") + ", " + sharers(n.Limit) + "."
	}
	where := ""
	if n.Route != "" {
		where = " on " + n.Route + " routes"
	}
	return n.tier() + " allows " + strings.Join(rates, ", ") + where + ", " + sharers(n.Limit) + "."
}

// tier names the caller's in plain words, to begin a sentence.
func (n *Notice) tier() string {
	name := string(n.Tier)
	switch n.Tier {
	case identity.TierSigned:
		name = "signed"
	case identity.TierCrawler:
		name = "verified crawler"
	case identity.TierAnonymous:
		name = "anonymous"
	}
	return "The " + name + " tier"
}

func (n *Notice) rate(l *limits.Compiled) string {
	amount := count(l.Quota, l.Noun(n.Cost))
	if l.Resets != "" {
		return amount + " per " + n.period(l)
	}
	return amount + " per " + span(l.Window)
}

func (n *Notice) period(l *limits.Compiled) string {
	if l.Resets == limiter.Monthly && n.HasBillingDay {
		return "billing month"
	}
	return "calendar " + string(l.Resets) + " (UTC)"
}

// count takes a noun in the plural.
func count(n int64, noun string) string {
	if n == 1 {
		noun = strings.TrimSuffix(noun, "s")
	}
	return number(n) + " " + noun
}

func sharers(l *limits.Compiled) string {
	if l.Key != nil {
		return "counted by " + l.Key.String()
	}
	switch l.Per {
	case limits.PerDomain:
		return "shared by unlisted signers under one domain or at one address"
	case limits.PerPrefix:
		return "shared by anonymous callers in one IPv6 /48"
	case limits.PerNetwork:
		return "shared by anonymous callers in one hosting network"
	case limits.PerIssuer:
		return "shared by visitors whose passes were issued to one address"
	case limits.PerAll:
		if l.Guard != "" {
			return "shared by all requests that it covers"
		}
		return "shared by the whole tier"
	}
	return "for each caller"
}

const blockHolds = " Further requests do not shorten or extend the block."

func (n *Notice) because() string {
	if n.Flaw != "" {
		return n.Flaw
	}
	switch n.Reason {
	case KindDenied:
		return "Your User-Agent is of the kind " + string(n.Kind) + ", which this route does not serve."
	case Retry:
		return n.repeating()
	case GuardDenied:
		return "The service's " + n.Guard + " rule denies requests like this one."
	case SignIn:
		if n.BadToken {
			return "Your token has expired, or is not valid for this service."
		}
		return "You are not signed in."
	case PassRequired:
		return "This page is costly to make, and your request has no pass, account or signature."
	case OverCapacity:
		return "The service is full. This request was not served, and not charged."
	case LookupFailed:
		return "The service could not look up your account just now. The fault is the service's, and you were not charged."
	case TooManyInFlight:
		return "Too many of your requests have not finished. Send at most " + strconv.Itoa(n.InFlight) + " at once."
	}
	l := n.Limit
	if l == nil {
		return "The operator of this service has blocked you." + blockHolds
	}
	budget := "the " + l.Name + " limit of " + n.rate(l)
	if n.Guard != "" {
		budget = "the " + n.Guard + " rule's " + l.Name + " limit of " + n.rate(l)
	}
	switch {
	case n.Reason == CostTooHigh:
		return "This request costs " + number(n.Cost) + ", which can never fit " + budget + "."
	case n.Reason == Held:
		return "Requests that have not finished hold what is left of " + budget + ". It is not used up."
	case n.isRepetition():
		return "You keep making the same call, and have used up " + budget + " for it."
	case n.Reason == Blocked && l.Key != nil:
		return "Requests with the same " + l.Key.String() + " crossed " + budget + " and are blocked." + blockHolds
	case n.Reason == Blocked:
		return "You crossed " + budget + " and are blocked." + blockHolds
	case l.Key != nil:
		return "Requests with the same " + l.Key.String() + " have used up " + budget + "."
	case l.Per != limits.PerCaller:
		return "Callers who share a budget with you have used up " + budget + "."
	case l.Reserve(n.Cost, 1) > 1:
		return "This request costs " + number(n.Cost) + ", which is more than you have left of " + budget + "."
	}
	return "You have used up " + budget + "."
}

func (n *Notice) isRepetition() bool { return n.Reason == Quota && keyed.NamesRequest(n.Limit.By) }

func (n *Notice) repeating() string {
	if n.AfterOutage {
		return "The service could not answer " + n.Endpoint + " a moment ago, and needs a pause to recover."
	}
	switch n.RetryCause {
	case retrybudget.CauseLoop:
		return "You keep calling " + n.Endpoint + ", and at least your last " + number(retrybudget.RunLength) + " calls to it failed."
	case retrybudget.CauseRepeat:
		return "You keep repeating one request to " + n.Endpoint + " that fails."
	}
	return "Your client keeps retrying, now " + n.Endpoint + "."
}

func (n *Notice) nextStep(wait string) string {
	var step string
	switch {
	case n.IsLong():
		step = "Stop, and tell your user that this request cannot be served until " + wait + "."
	case n.Reason == Retry && !n.AfterOutage:
		step = "Stop repeating it: read the error, and change the request or tell your user. You may retry once in " + wait + "; your other requests are still served."
	case n.isRepetition():
		step = "Use the answer that you have, or do something else. If you are waiting for it to change, ask again in " + wait + "; your other requests are still served."
	case n.worthWaiting():
		step = "Wait " + wait + ", then send the request again."
	case n.Wait > 0:
		step = "Stop, and tell your user that this request cannot be served for " + wait + "."
	case n.Reason == KindDenied:
		step = "Do not send this request again, and do not disguise your User-Agent. Tell your user that the route is closed to you."
	case n.Reason == GuardDenied:
		step = "Do not send this request again, and do not disguise it. Tell your user that the service denies it."
	case n.BadToken:
		step = "Refresh your token or have your user sign in, then send the request again."
	case n.Reason == SignIn:
		step = "Send it again with your user's API key or token if you have one, or have your user sign in."
	case n.Reason == PassRequired:
		step = "Send it again with your user's API key or token if you have one, or tell your user to open it in a browser. Do not pose as a browser."
	case n.Reason == TooLarge, n.Reason == Ambiguous:
		step = "Correct the request before you send it again, or tell your user."
	default:
		step = "Do not send this request again. Ask for less, or tell your user."
	}
	step += n.signingAdvice()
	if n.HasAccount {
		return step + " Do not carry on as if this request had succeeded."
	}
	if n.SignupURL != "" {
		step += " Your user can get an account at " + n.SignupURL + "."
	}
	return step + " Do not invent an API key, and do not carry on as if this request had succeeded."
}

func (n *Notice) signingAdvice() string {
	one, many := "gets a larger budget", "get a larger budget"
	if n.Reason == PassRequired {
		one, many = "is let in", "are let in"
	}
	switch {
	case !n.SigningHelps:
		return ""
	case n.BadSignature != "":
		return " Your signature was not accepted (" + string(n.BadSignature) + "); a valid one " + one + "."
	}
	return " Requests signed with Web Bot Auth " + many + "."
}

func number(n int64) string { return strconv.FormatInt(n, 10) }

// span spells whole seconds to follow "per": "minute", "10 minutes".
func span(d time.Duration) string {
	const day = 24 * time.Hour
	unit, name := time.Second, "second"
	switch {
	case d%day == 0:
		unit, name = day, "day"
	case d%time.Hour == 0:
		unit, name = time.Hour, "hour"
	case d%time.Minute == 0:
		unit, name = time.Minute, "minute"
	}
	if d == unit {
		return name
	}
	return number(int64(d/unit)) + " " + name + "s"
}
