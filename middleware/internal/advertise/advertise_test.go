package advertise_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/advertise"
	"github.com/botbudget/botbudget/middleware/internal/limits"
)

func TestFields(t *testing.T) {
	limit := &limits.Compiled{Label: "minute", Limit: limits.Limit{Name: "minute", Quota: 20}}
	now := time.Unix(1000, 1)
	passed := limiter.State{Remaining: 7, Reset: 30 * time.Second}
	for name, c := range map[string]struct {
		state limiter.State
		style advertise.Style
		want  http.Header
	}{
		"passed": {state: passed, want: http.Header{"Ratelimit": {`"minute";r=7;t=30;a=7;w=30`}}},
		"refused, with the wait rounded up": {
			state: limiter.State{Reset: time.Minute, Wait: 2100 * time.Millisecond},
			want:  http.Header{"Ratelimit": {`"minute";r=0;t=3;a=0;w=3`}},
		},
		"legacy counts seconds": {passed, advertise.Style{Legacy: true}, http.Header{
			"Ratelimit": {`"minute";r=7;t=30;a=7;w=30`}, "Ratelimit-Limit": {"20"}, "Ratelimit-Remaining": {"7"}, "Ratelimit-Reset": {"30"},
		}},
		"X gives a time, rounded up": {passed, advertise.Style{X: true}, http.Header{
			"Ratelimit": {`"minute";r=7;t=30;a=7;w=30`}, "X-Ratelimit-Limit": {"20"}, "X-Ratelimit-Remaining": {"7"}, "X-Ratelimit-Reset": {"1031"},
		}},
	} {
		f := c.style.Left(limit, c.state, now)
		got := http.Header{}
		f.AddTo(got)
		require.Equal(t, c.want, got, name)
	}
}

func TestAHandlersMembersStay(t *testing.T) {
	var f advertise.Fields
	h := http.Header{"Ratelimit-Policy": {"theirs"}}
	f.AddTo(h)
	require.Equal(t, http.Header{"Ratelimit-Policy": {"theirs"}}, h)
	f.SetPolicy("ours")
	f.AddTo(h)
	require.Equal(t, http.Header{"Ratelimit-Policy": {"theirs", "ours"}}, h)
}
