// Package testenv finds what tests need from outside the module: public data
// and other people's programs.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Data returns the path of a file of public test data. It skips the test
// unless BOTBUDGET_TESTDATA names the folder that holds the data.
func Data(tb testing.TB, name string) string {
	tb.Helper()
	dir := os.Getenv("BOTBUDGET_TESTDATA")
	if dir == "" {
		tb.Skip("BOTBUDGET_TESTDATA is not set, so the public test data is not available")
	}
	return filepath.Join(dir, filepath.FromSlash(name))
}

// Program returns the path of an outside program, or calls [Missing].
func Program(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, name+" is not on PATH")
	}
	return path
}

// Missing ends a test whose outside dependency is absent: a skip on a
// developer's machine, a failure when CI is set.
func Missing(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatalf("%s, and CI must run this test", what)
	}
	tb.Skipf("%s; .ci/run installs it", what)
}
