package replay

import "github.com/botbudget/botbudget/cmd/botbudget/internal/replay/policyfile"

// A proposal is the one policy that a report shows, with the sentence that introduces it.
// It is zero if there is nothing to show.
type proposal struct{ lead, yaml string }

// propose returns the policy in the file from, or the default one, with the edit made.
func propose(edit policyfile.Edit, from string) proposal {
	if edit.YAML() == "" {
		return proposal{}
	}
	text, err := edit.Text(from)
	if err == nil {
		return proposal{"This is the whole policy with the changes, which have its mode.", text}
	}
	text, _ = edit.Text("") // reads nothing, so it cannot fail
	return proposal{"The changes could not be put into your file, so this policy has them alone.", text}
}

// WriteSuggested writes the policy at from, or the default one if that is "", with
// the advice applied. The report then says so, and shows what was written.
func (r *Report) WriteSuggested(from, to string) error {
	text, err := r.Advice.Edit.Write(from, to)
	if err != nil {
		return err
	}
	r.Suggested = to
	if len(r.Advice.Changes) > 0 {
		r.proposal = proposal{"This is the whole policy as written. The changes have its mode.", text}
	}
	r.Answers = r.answers()
	return nil
}

// sayPolicy ends the answer on changes with where to find them.
func (r *Report) sayPolicy(a *Answer) {
	advice, written := r.Advice, r.Suggested != ""
	switch {
	case written && len(advice.Changes) == 0:
		a.say("Wrote %s, which changes nothing.", r.Suggested)
	case written:
		a.say("Wrote %s with these changes. It would refuse %v requests in place of %v, and %v of people's in place of %v.",
			r.Suggested, r.Refused+advice.Together.MoreRefused, r.Refused,
			r.People.Refused+advice.Together.MorePeopleRefused, r.People.Refused)
	case len(advice.Changes) > 0:
		a.say("--suggest FILE writes your policy with these changes.")
	}
	if r.proposal.yaml != "" {
		a.say("%s", r.proposal.lead).YAML = r.proposal.yaml
	}
}
