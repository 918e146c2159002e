package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// stoppedClock keeps budgets from refilling, which makes the counts exact.
func stoppedClock() func() time.Time {
	now := time.Now()
	return func() time.Time { return now }
}

func TestSignedAgentGets600WhereOthersGet240(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, stoppedClock(), false))
	for _, want := range []string{
		`(?m)^signed +verified +T0 +600 +"minute";q=600;w=60 +signer:https://`,
		`(?m)^forged +bad-signature +T2 +240 +"minute";q=240;w=60 +ip:192.0.2.2$`,
		`(?m)^unsigned +none +T2 +240 +"minute";q=240;w=60 +ip:192.0.2.3$`,
		`(?s)HTTP/1.1 429 Too Many Requests\n.*Retry-After: 1\n.*"trust_tier": "T2"`,
		`failing MCP tool 300 times. The tool runs 11 times. Then the model reads:\n\n .*tools/call:deploy.*retry once in 60 s`,
		`another tool gets: 3 results`,
	} {
		assert.Regexp(t, want, out.String())
	}
}

func TestServeKeepsAnswering(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	report, out := io.Pipe()
	go func() { out.CloseWithError(run(ctx, out, stoppedClock(), true)) }()
	lines, status := bufio.NewScanner(report), 0
	var page []byte
	for lines.Scan() {
		if url, found := strings.CutPrefix(lines.Text(), "Status page: "); found {
			res, err := http.Get(url)
			require.NoError(t, err)
			page, err = io.ReadAll(res.Body)
			require.NoError(t, err)
			require.NoError(t, res.Body.Close())
		}
		if _, url, found := strings.Cut(lines.Text(), "curl -i "); found {
			res, err := http.Get(url)
			require.NoError(t, err)
			require.NoError(t, res.Body.Close())
			status = res.StatusCode
			stop()
		}
	}
	require.NoError(t, lines.Err())
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, string(page), "bad-signature")
	assert.Contains(t, string(page), "tools/call:deploy")
}
