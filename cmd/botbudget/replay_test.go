package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const accessLine = `192.0.2.1 - - [02/Mar/2026:09:00:00 +0000] "GET /a HTTP/1.1" 200 5 "-" "curl/8"` + "\n"

func TestReplayMergesFilesAndStandardInput(t *testing.T) {
	page := filepath.Join(t.TempDir(), "report.html")
	policy := writeFile(t, "policy.yaml", "mode: enforce\ntiers:\n  T2:\n    limits: [{name: minute, quota: 3, window: 1m}]\n")
	status, stdout, stderr := call(t, strings.Repeat(accessLine, 2), "replay", "--json", "--html", page, "--config", policy,
		writeFile(t, "a.log", strings.Repeat(accessLine, 3)+"nonsense\n"), "-")
	require.Equal(t, exitOK, status, stderr)
	assert.Empty(t, stderr)
	type totals struct {
		Requests, Skipped, Refused int
		Tiers, Kinds               map[string]int
	}
	var got totals
	require.NoError(t, json.Unmarshal([]byte(stdout), &got))
	assert.Equal(t, totals{5, 1, 2, map[string]int{"T2": 5}, map[string]int{"tool": 5}}, got)
	html, err := os.ReadFile(page)
	require.NoError(t, err)
	assert.Contains(t, string(html), "a.log:4: nonsense")
}

const twentyAMinute = "tiers: {T2: {limits: [{name: minute, quota: 20, window: 1m}]}}\n"

func TestReplayPrintsText(t *testing.T) {
	robots := writeFile(t, "robots.txt", "\ufeffUser-agent: *\r\nDisallow: /a\r\n")
	policy := writeFile(t, "policy.yaml", "mode: shadow\n"+twentyAMinute)
	status, stdout, stderr := call(t, strings.Repeat(accessLine, 25), "replay", "--config", policy, "--robots", robots)
	require.Equal(t, exitOK, status, stderr)
	assert.Contains(t, stdout, "5 of 25 requests (20.0%) would be refused")
	assert.Contains(t, stdout, "cannot prove")
	assert.Regexp(t, `(?s)ignored robots.txt.*curl +25`, stdout)
}

func TestReplayNamesTheFormatsIfNothingIsReadable(t *testing.T) {
	status, stdout, stderr := call(t, "nonsense\n", "replay", "--json")
	assert.Equal(t, exitFailed, status)
	assert.Empty(t, stdout)
	assert.Contains(t, stderr, "combined")
}

func TestReplayWrongCalls(t *testing.T) {
	log := writeFile(t, "a.log", accessLine)
	robots := writeFile(t, "robots.txt", "User-agent: *\nDisallow: /a\n")
	for cause, args := range map[string][]string{
		"absent.log":        {"absent.log"},
		"absent.txt":        {"--robots", "absent.txt", log},
		"is a folder":       {t.TempDir()},
		"double":            {log, log},
		"named twice":       {"-", "-"},
		"overwrite a log":   {"--html", log, log},
		"positive duration": {"--window", "0s", log},
		"an input":          {"--html", robots, "--robots", robots, log},
		"typo":              {"--config", writeFile(t, "bad.yaml", "mode: shadow\ntypo: 1\n"), log},
	} {
		status, stdout, stderr := call(t, "", append([]string{"replay"}, args...)...)
		assert.Equal(t, exitWrongCall, status, cause)
		assert.Empty(t, stdout, cause)
		assert.Contains(t, stderr, cause)
	}
}

func TestReplaySuggestsFromStandardInput(t *testing.T) {
	guesses := strings.Repeat(strings.Replace(accessLine, "GET /a", "POST /wp-login.php", 1), 40)
	policy, better := writeFile(t, "policy.yaml", "mode: enforce # mine\n"+twentyAMinute), filepath.Join(t.TempDir(), "better.yaml")
	status, stdout, stderr := call(t, guesses, "replay", "--config", policy, "--suggest", better)
	require.Equal(t, exitOK, status, stderr)
	assert.Regexp(t, `30\s+requests\s+in\s+place\s+of\s+20`, stdout)
	_, stdout, _ = call(t, guesses, "replay", "--config", better)
	assert.Contains(t, stdout, "30 of 40 requests")

	status, _, stderr = call(t, guesses, "replay", "--config", policy, "--suggest", policy)
	assert.Equal(t, exitWrongCall, status)
	assert.Contains(t, stderr, "would overwrite an input")
}
