package replay

import (
	"fmt"
	"strings"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/advice"
)

// named is how many callers or paths a sentence names.
const named = 3

// An Answer answers one of the operator's questions.
type Answer struct {
	Question   string      `json:"question"`
	Paragraphs []Paragraph `json:"paragraphs"`
}

// A Paragraph is plain sentences, and perhaps the YAML that they are about.
type Paragraph struct {
	Text string `json:"text"`
	YAML string `json:"yaml,omitempty"`
}

func (a *Answer) say(format string, args ...any) *Paragraph {
	for i, arg := range args {
		if n, ok := arg.(int64); ok {
			args[i] = number(n)
		}
	}
	a.Paragraphs = append(a.Paragraphs, Paragraph{Text: printable(fmt.Sprintf(format, args...))})
	return &a.Paragraphs[len(a.Paragraphs)-1]
}

func (r *Report) answers() []Answer {
	return []Answer{r.costAnswer(), r.peopleAnswer(), r.swarmAnswer(), r.changeAnswer()}
}

func (r *Report) costAnswer() Answer {
	a := Answer{Question: "Who costs me most?"}
	for _, s := range r.Costliest[:min(len(r.Costliest), named)] {
		took := ""
		if r.Usage.Seconds > 0 {
			took = fmt.Sprintf(", %.1f%% of the server's time", 100*s.Seconds/r.Usage.Seconds)
		}
		if r.Usage.Bytes > 0 {
			took += ", " + percent(s.Bytes, r.Usage.Bytes) + " of the bytes"
		}
		a.say("%s: %s of the requests (%v)%s. The policy would refuse %v.", s.Name, percent(s.Requests, r.Requests), s.Requests, took, s.Refused)
	}
	if r.Swarm != nil {
		a.say("The swarm, taken together, sent %s of the requests.", percent(r.Swarm.Requests, r.Requests))
	}
	return a
}

func (r *Report) peopleAnswer() Answer {
	a, p := Answer{Question: "Would this policy refuse people?"}, r.People
	switch {
	case p.Refused > 0:
		a.say("Yes. It would refuse %v of the %v requests (%s) of callers that look like people. Other refusals: %v.",
			p.Refused, p.Requests, percent(p.Refused, p.Requests), r.Refused-p.Refused)
	case p.Requests == 0:
		a.say("This log cannot say: no caller in it looks like a person.")
	default:
		a.say("Not in this log. It would refuse none of the %v requests of callers that look like people.", p.Requests)
	}
	if p.UnsureRefused > 0 {
		a.say("Refusals of visits too brief to tell, which may be people's: %v.", p.UnsureRefused)
	}
	if !p.HasAssets {
		a.say("The log has few or no assets, so pace alone tells people from scrapers, and up to 1,000 pages count as reading.")
	}
	a.say("%s", p.Method)
	return a
}

func (r *Report) swarmAnswer() Answer {
	a, s := Answer{Question: "Is there a swarm?"}, r.Swarm
	if s == nil {
		a.say("No. That would be %v or more addresses that name a browser, come briefly and load no assets, and twice as many as look like people.", int64(minSwarm))
		return a
	}
	verdict := "Yes, it looks like a swarm."
	if !r.People.HasAssets {
		verdict = "It may be a swarm, though in a log without assets people who read one page look the same."
	}
	a.say("%s %v addresses name a browser, make three requests at most and load no assets. The policy would refuse %v of their %v requests.",
		verdict, s.Addresses, s.Refused, s.Requests)
	var places []string
	for _, p := range s.Paths[:min(len(s.Paths), named)] {
		places = append(places, p.Path+" ("+percent(p.Addresses, s.Addresses)+")")
	}
	a.say("It goes to %s. Passes, capacity and a gate help; a lower limit would only refuse readers.", strings.Join(places, ", "))
	return a
}

func (r *Report) changeAnswer() Answer {
	a, all := Answer{Question: "What should I change?"}, r.Advice
	if r.dominant != "" {
		a.say("First check trusted_proxies: %s sent most of the log, and may be your proxy.", r.dominant)
	}
	if r.People.Refused > 0 {
		a.say("To refuse fewer people, raise the limits under \"Which limits would refuse\", or give browsers budgets of their own with visitor_secrets.")
	}
	for _, c := range all.Changes {
		text := strings.TrimSpace(c.Why + " " + effectOf(c.Effect) + " " + c.BehindAuth)
		if c.Guard != "" {
			text = "Add the guard " + c.Guard + ". " + text
		}
		a.say("%s", text)
	}
	if r.capacityOnTrial {
		a.say("Your capacity has mode: shadow, so it sheds nothing even when the policy enforces. Remove that to enforce it.")
	}
	if len(all.Changes) == 0 {
		a.say("No rule was found that would refuse more without refusing people.")
	}
	if all.Tried() > 1 {
		a.say("The rules were also tried as one policy. %s", effectOf(&all.Together))
	}
	if owners := all.CountFailures; len(owners) > 0 {
		a.say("Behind botbudget auth, limits with unit: failures do nothing, so it may refuse less than this report says. Your policy has them in: %s.",
			strings.Join(owners, ", "))
	}
	for _, c := range all.Dropped {
		a.say("Not suggested, because a rule would refuse %v more of what may be people's requests: %s",
			max(c.Effect.MorePeopleRefused, 0)+max(c.Effect.MoreUnsureRefused, 0), c.Why)
	}
	if all.Requests < r.Requests {
		a.say("Rules were sought and tried on a busy stretch of %v requests only, from %s to %s UTC. --suggest FILE uses the whole log.",
			all.Requests, all.From.Format(toTheMinute), all.To.Format(toTheMinute))
	}
	r.sayPolicy(&a)
	return a
}

func effectOf(e *advice.Effect) string {
	if e == nil {
		return "A log cannot show the effect of this, so watch it in shadow mode before you enforce."
	}
	return fmt.Sprintf("Replayed, it refuses %s more requests, and %s more of people's.", number(e.MoreRefused), number(max(e.MorePeopleRefused, 0)))
}
