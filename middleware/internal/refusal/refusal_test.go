package refusal_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/advertise"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/refusal"
	"github.com/botbudget/botbudget/problem"
)

func limit(per limits.Per) *limits.Compiled {
	l := &limits.Compiled{Limit: limits.Limit{Name: "minute", Quota: 20, Window: time.Minute, Per: per, Unit: limits.UnitCost}}
	l.Siblings = []*limits.Compiled{l}
	return l
}

func TestRefusals(t *testing.T) {
	own, printer := limit(limits.PerCaller), refusal.NewPrinter()
	for _, c := range []struct {
		facts        refusal.Facts
		wait         time.Duration
		status       int
		retryAfter   string
		worthWaiting bool
		says         string
	}{
		{refusal.Facts{Cause: refusal.Cause{Reason: refusal.Quota, Limit: own}}, 2100 * time.Millisecond, 429, "3", true, "Wait 3 s"},
		{refusal.Facts{Cause: refusal.Cause{Reason: refusal.Quota, Limit: own}}, time.Minute, 429, "60", true, "Wait 60 s"},
		{refusal.Facts{Cause: refusal.Cause{Reason: refusal.Quota, Limit: own}}, 61 * time.Second, 429, "61", false, "cannot be served for 61 s"},
		{refusal.Facts{Cause: refusal.Cause{Reason: refusal.Quota, Limit: own}}, 179670 * time.Second, 429, "179670", false, "until 2027-01-17 09:54:30 UTC, in about 50 hours."},
		{refusal.Facts{Cause: refusal.Cause{Reason: refusal.Quota, Limit: own}}, 601 * time.Second, 429, "601", false, "until 2027-01-15 08:10:01 UTC, in about 11 minutes."},
		{refusal.Facts{Cause: refusal.Cause{Reason: refusal.LookupFailed}}, 5 * time.Second, 503, "5", true, "The fault is the service's"},
		{refusal.Facts{Cause: refusal.Cause{Reason: refusal.Blocked, Limit: own}}, time.Hour, 429, "3600", false, "are blocked"},
		{refusal.Facts{Cause: refusal.Cause{Reason: refusal.Quota, Limit: own}, SigningHelps: true}, time.Second, 429, "1", true, "Web Bot Auth"},
		{refusal.Facts{Cause: refusal.Cause{Reason: refusal.Quota, Limit: limit(limits.PerAll)}}, time.Second, 503, "1", true, "share a budget"},
		{refusal.Facts{Cause: refusal.Cause{Reason: refusal.CostTooHigh, Limit: own, Cost: 21}}, 0, 429, "", false, "costs 21, which can never fit"},
		{refusal.Facts{Cause: refusal.Cause{Reason: refusal.Retry, Limit: limits.RetryFloor}, Endpoint: "GET /\x00\""}, time.Second, 429, "1", true, "GET /\x00\""},
		{refusal.Facts{Cause: refusal.Cause{Reason: refusal.KindDenied}, Kind: "seo-bot"}, 0, 403, "", false, "kind seo-bot"},
	} {
		t.Run(c.says, func(t *testing.T) {
			r := refusal.Notice{Facts: c.facts, At: time.Unix(1_800_000_000, 0), Wait: c.wait}
			h, p := http.Header{}, r.Problem()
			r.SetFields(new(advertise.NewHeader(h, advertise.Fields{})))
			require.Equal(t, c.status, p.Status)
			require.Contains(t, p.Error.Message, c.says)
			require.Equal(t, c.worthWaiting, p.AgentAction == problem.ActionWait)
			require.Equal(t, c.worthWaiting, h.Get("X-Should-Retry") != "false")
			require.Equal(t, c.retryAfter, h.Get("Retry-After"))
			require.Equal(t, "no-store", h.Get("Cache-Control"))
			require.Equal(t, c.facts.SigningHelps, h.Get("Accept-Signature") != "")

			// The cases share a Printer, so none may get the text kept for another.
			var printed bytes.Buffer
			printer.Print(&printed, &r)
			want, err := json.Marshal(p)
			require.NoError(t, err)
			require.Equal(t, string(want), printed.String())
		})
	}
}

func TestTiersHavePlainNames(t *testing.T) {
	for tier, name := range map[identity.Tier]string{"T0": "signed", "T1": "verified crawler", "T2": "anonymous", "pro": "pro"} {
		for _, reason := range []refusal.Reason{refusal.Quota, refusal.Retry, refusal.TooManyInFlight} {
			n := refusal.Notice{Facts: refusal.Facts{Tier: tier, Cause: refusal.Cause{Reason: reason, Limit: limit(limits.PerCaller)}}}
			require.Contains(t, n.Problem().Detail, "The "+name+" tier allows")
			require.EqualValues(t, tier, n.Problem().TrustTier)
		}
	}
}

func TestTheFirstRefusalThatIsEnforcedStands(t *testing.T) {
	var none *refusal.Refusal
	trial, laterTrial := &refusal.Refusal{Trial: true}, &refusal.Refusal{Trial: true}
	enforced, laterEnforced := &refusal.Refusal{}, &refusal.Refusal{}
	require.Nil(t, none.Or(nil))
	require.Same(t, trial, none.Or(trial).Or(laterTrial).Or(nil))
	require.Same(t, enforced, trial.Or(enforced).Or(laterEnforced).Or(laterTrial))
}
