package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/configfile"
)

// troubledLog has a swarm, guesses at a password, and a job that always fails.
func troubledLog() string {
	var log strings.Builder
	at := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	add := func(client, request string, status int, agent string) {
		at = at.Add(2 * time.Second)
		fmt.Fprintf(&log, "%s - - [%s] %q %d 5 \"-\" %q\n",
			client, at.Format("02/Jan/2006:15:04:05 -0700"), request+" HTTP/1.1", status, agent)
	}
	for i := range 1200 {
		add(fmt.Sprintf("10.0.%d.%d", i/250, i%250), "GET /page", 200, "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0")
	}
	for range 120 {
		add("192.0.2.1", "POST /members/login", 401, "curl/8")
		add("192.0.2.2", "POST /jobs/run", 401, "curl/8")
	}
	return log.String()
}

var indented = regexp.MustCompile(`(?m)^    .*\n`)

// policyIn loads all the YAML of a report, as copied from a terminal into dir.
func policyIn(t *testing.T, report, dir string) middleware.Config {
	t.Helper()
	path := filepath.Join(dir, "copied.yaml")
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(indented.FindAllString(report, -1), "")), 0o600))
	cfg, err := configfile.Load(path)
	require.NoError(t, err)
	return cfg
}

func TestTheReportsYAMLIsOnePolicyThatLoads(t *testing.T) {
	log := troubledLog()
	for _, profile := range []string{"", "website", "api", "mcp", "forge"} {
		args, own := []string{"replay"}, middleware.Config{}
		if profile != "" {
			_, text, _ := call(t, "", "init", profile)
			path := writeFile(t, "start.yaml", text)
			var err error
			own, err = configfile.Load(path)
			require.NoError(t, err)
			args = append(args, "--config", path)
		}
		status, report, stderr := call(t, log, args...)
		require.Equal(t, exitOK, status, stderr)
		shown := policyIn(t, report, t.TempDir())
		added := 3
		if profile == "website" || profile == "forge" {
			added = 2 // they have their own gates
		}
		assert.Len(t, shown.Guards, len(own.Guards)+added, profile)
		assert.Len(t, shown.Routes, len(own.Routes), profile)

		dir := t.TempDir()
		status, report, stderr = call(t, log, append(args, "--suggest", filepath.Join(dir, "better.yaml"))...)
		require.Equal(t, exitOK, status, stderr)
		written := policyIn(t, report, dir)
		assert.Len(t, written.Guards, len(shown.Guards), profile)
		assert.Len(t, written.VisitorSecrets, 1, profile)
		assert.Equal(t, middleware.AutoInFlight, written.Capacity.InFlight, profile)
		assert.Empty(t, written.Capacity.Mode, "enforcing the policy enforces its capacity")
	}
}

func TestChangesThatDoNotFitTheFileStillLoad(t *testing.T) {
	policy := writeFile(t, "start.yaml", "mode: shadow\nroutes: &none []\nguards: *none\n")
	_, report, _ := call(t, troubledLog(), "replay", "--config", policy)
	assert.Contains(t, report, "has them alone")
	assert.Len(t, policyIn(t, report, t.TempDir()).Guards, 3)
}

func TestTheReportSaysFirstWhatDidHappen(t *testing.T) {
	var log strings.Builder
	for _, outcome := range []string{"allowed", "refused", "refused", "would-refuse"} {
		fmt.Fprintf(&log, `{"msg":"botbudget decision","v":1,"at":"2026-03-01T10:00:00Z","trust_tier":"T2","caller":"ip:192.0.2.1",`+
			`"outcome":%q,"method":"GET","path":"/"}`+"\n", outcome)
	}
	page := filepath.Join(t.TempDir(), "report.html")
	_, report, _ := call(t, log.String(), "replay", "--html", page)
	want := []string{
		"As logged, 2 of 4 requests (50.0%) were refused.",
		"Shadow mode served 1 more that it would have refused.",
		"Under the default policy, 0 of 4 requests (0.0%) would be refused.",
	}
	assert.Equal(t, want, strings.Split(report, "\n")[1:4])
	html, err := os.ReadFile(page)
	require.NoError(t, err)
	assert.Contains(t, string(html), strings.Join(want, " "))

	_, report, _ = call(t, accessLine+strings.Replace(accessLine, " 200 ", " 429 ", 1), "replay")
	assert.Equal(t, "As logged, 1 of 2 requests were answered with 429.", strings.Split(report, "\n")[1])
}
