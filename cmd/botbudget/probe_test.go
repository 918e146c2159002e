package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestProbeExitStatuses(t *testing.T) {
	const limit = "tiers: {T2: {limits: [{name: day, quota: 5, window: 1d}]}}\n"
	status, stdout, _ := call(t, "", "probe", startProxy(t, "mode: enforce\n"+limit))
	assert.Equal(t, exitOK, status)
	assert.Regexp(t, `^enforced: .*\n  limit    5 per 86400 s\n  allows   4 left .* = 5\n  burst    5 more sent, 4 served, 1 refused\n$`, stdout)

	shadow := startProxy(t, "mode: shadow\n"+limit)
	status, stdout, _ = call(t, "", "probe", "--json", shadow)
	assert.Equal(t, exitInconclusive, status)
	assert.Contains(t, stdout, `"verdict":"inconclusive"`)

	status, stdout, _ = call(t, "", "probe", "--quota", "5", "--window", "24h", shadow)
	assert.Equal(t, exitFailed, status)
	assert.Contains(t, stdout, "not enforced")

	for _, args := range [][]string{{"localhost"}, {shadow, "--max", "10001"}, {shadow, "--quota", "5"}, {shadow, "-H", "sesame"}} {
		status, _, stderr := call(t, "", append([]string{"probe"}, args...)...)
		assert.Equal(t, exitWrongCall, status, args)
		assert.NotContains(t, stderr, "sesame")
	}
}
