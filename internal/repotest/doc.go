// Package repotest holds tests of the repository as a whole: its import rules
// and its documentation.
package repotest
