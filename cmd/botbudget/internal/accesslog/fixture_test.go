package accesslog

import (
	"log/slog"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/decisionlog"
)

// Each fixture has its records in JSON and in text. The first has every key of its release, with
// values that are chosen to fill them: no one request has them all.
func TestDecisionLogsOfEachReleaseAreReadAndWrittenAlike(t *testing.T) {
	r1 := decisionlog.Record{
		At: "2026-03-01T10:00:00.25Z", Tier: "T2", Caller: "ip:192.0.2.1", Kind: "ai-crawler", Route: "search",
		Outcome: "refused", Reason: "quota-exceeded", Cost: 3, Estimate: 5, Status: 429,
		Method: "POST", Host: "example.com", Path: "/a%20b", Addr: "192.0.2.1", Limit: "hour", Per: "domain",
		Network: "cloud", Domain: "bot.example", EndOperator: "acme", Signature: "invalid", SignatureReason: "expired",
		Crawler: "ExampleBot", CrawlerVerdict: "impostor", Retry: "marked", Cache: "miss", Variant: "unique",
		Marked: true, Failed: true, ErrorBody: true, KnownGood: true, Degraded: true,
	}
	r2 := r1
	r2.Call, r2.Operation, r2.Guards, r2.Guard = decisionlog.CallMCP, "tools/call:search", "team,logins", "logins"
	r2.Issuer, r2.Priority, r2.Queued, r2.RequestID, r2.Preflight, r2.Ranged = "issuer", "visitor", 12, "req-1", true, true
	r3 := r2
	r3.Tokens, r3.LookupFailed = 65, true
	// A gate refuses a program, and sends a browser back with a pass.
	gated := decisionlog.Record{
		At: "2026-03-01T10:00:01Z", Tier: "T2", Caller: "ip:192.0.2.2", Kind: "tool", Route: "default",
		Outcome: "refused", Reason: "pass-required", Status: 403,
		Method: "GET", Host: "example.com", Path: "/history", Addr: "192.0.2.2", Guards: "gate", Guard: "gate",
	}
	sentBack := gated
	sentBack.At, sentBack.Kind, sentBack.Status = "2026-03-01T10:00:02Z", "browser", 307

	for release, records := range map[string][]decisionlog.Record{"r1": {r1}, "r2": {r2}, "r3": {r3, gated, sentBack}} {
		var written strings.Builder
		for _, want := range records {
			record := slog.NewRecord(time.Time{}, slog.LevelInfo, decisionlog.Message, 0)
			record.AddAttrs(want.AppendAttrs(nil)...)
			require.NoError(t, slog.NewJSONHandler(&written, nil).Handle(t.Context(), record))
			require.NoError(t, slog.NewTextHandler(&written, nil).Handle(t.Context(), record))
		}

		stored, err := os.ReadFile("testdata/decisions-" + release + ".log")
		require.NoError(t, err)
		assert.Equal(t, loggedAt.ReplaceAllString(string(stored), ""), written.String(), release)

		entries, stats := readAll(t, string(stored))
		require.Len(t, entries, 2*len(records))
		assert.Zero(t, stats.Skipped)
		for i, e := range entries {
			assert.Equal(t, &records[i/2], e.Decision, release)
		}
	}
}

// loggedAt matches the logger's own time, which means nothing to a reader.
var loggedAt = regexp.MustCompile(`"time":"[^"]*",|time=\S* `)
