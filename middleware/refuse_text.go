package middleware

import (
	"strconv"
	"strings"

	"github.com/botbudget/botbudget/retrybudget"
	"github.com/botbudget/botbudget/signature"
)

// detail states the part of the policy that refused.
func (x *exchange) detail() string {
	if class := x.plan.class; x.decision.Reason == ReasonDenied {
		return "The " + class.name + " routes are closed to callers of the kinds " + quotedList(class.deny) + "."
	}
	if x.decision.Reason == ReasonRetry {
		return "Tier " + string(x.plan.tier) + " allows retries of " + strconv.FormatFloat(x.plan.retryRatio*100, 'g', 4, 64) +
			"% of first attempts, and beyond that " + number(retryFloor.Quota) + " per " + spanInWords(retryFloor.Window) + "."
	}
	var rates []string
	for _, l := range x.set.limits {
		if l.Per == x.decision.Per && !l.byAddress && l != &retryFloor {
			rates = append(rates, x.rateInWords(l))
		}
	}
	where := ""
	if x.plan.class.name != unmatchedRoute {
		where = " on " + x.plan.class.name + " routes"
	}
	return "Tier " + string(x.plan.tier) + " allows " + strings.Join(rates, ", ") + where + ", " + sharerInWords(x.decision.Per) + "."
}

func (x *exchange) rateInWords(l *limit) string {
	unit := " requests per "
	if l.charge(x.decision.Estimate) != 1 {
		unit = " cost units per "
	}
	return number(l.Quota) + unit + spanInWords(l.Window)
}

func sharerInWords(per Per) string {
	switch per {
	case PerDomain:
		return "shared by unlisted signers under one domain or at one address"
	case PerPrefix:
		return "shared by anonymous callers in one IPv6 /48"
	case PerNetwork:
		return "shared by anonymous callers in one hosting network"
	case PerAll:
		return "shared by the whole tier"
	}
	return "for each caller"
}

func (x *exchange) because() string {
	d := &x.decision
	if d.Reason == ReasonDenied {
		return "Your User-Agent is of the kind " + string(d.Identity.Kind) + ", which this route does not serve."
	}
	l := x.set.limits[x.named]
	budget := "the " + l.Name + " limit of " + x.rateInWords(l)
	switch {
	case d.Reason == ReasonRetry:
		return repeatingInWords(d)
	case d.Reason == ReasonCostTooHigh:
		return "This request costs " + number(d.Estimate) + ", which can never fit " + budget + "."
	case d.Reason == ReasonBlocked:
		return "You crossed " + budget + " and are blocked. Further requests do not shorten or extend the block."
	case l.Per != PerCaller:
		return "Callers who share a budget with you have used up " + budget + "."
	case l.charge(d.Estimate) > 1:
		return "This request costs " + number(d.Estimate) + ", which is more than you have left of " + budget + "."
	}
	return "You have used up " + budget + "."
}

func repeatingInWords(d *Decision) string {
	switch d.Retry {
	case retrybudget.CauseLoop:
		return "You keep calling " + d.Endpoint + ", and at least your last " + number(retrybudget.RunLength) + " calls to it failed."
	case retrybudget.CauseRepeat:
		return "You keep repeating one request to " + d.Endpoint + " that fails."
	}
	return "Your client keeps retrying, now " + d.Endpoint + "."
}

func (x *exchange) nextStep(wait string) string {
	d := &x.decision
	var step string
	switch {
	case d.Reason == ReasonRetry:
		step = "Stop repeating it: read the error, and change the request or tell your user. You may retry once in " + wait + " s; your other requests are still served."
	case x.worthWaiting():
		step = "Wait " + wait + " s, then send the request again."
	case d.Wait > 0:
		step = "Stop, and tell your user that this request cannot be served for " + wait + " s."
	case d.Reason == ReasonDenied:
		step = "Do not send this request again, and do not disguise your User-Agent. Tell your user that the route is closed to you."
	default:
		step = "Do not send this request again. Ask for less, or tell your user."
	}
	if x.signingHelps() {
		if sig := d.Identity.Signature; sig != nil && sig.Outcome != signature.OutcomeVerified {
			step += " Your signature was not accepted (" + string(sig.Reason) + "); a valid one gets a larger budget."
		} else {
			step += " Requests signed with Web Bot Auth get a larger budget."
		}
	}
	if x.policy.signupURL != "" {
		step += " Your user can get an account at " + x.policy.signupURL + "."
	}
	return step + " Do not invent an API key, and do not carry on as if this request had succeeded."
}
