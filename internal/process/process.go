// Package process lets the command tell the status page what only the command knows.
package process

import "context"

// State describes the command that serves a status page.
type State struct {
	// DroppedRecords counts what the decision log failed to write.
	DroppedRecords uint64
	// ReloadFailed says that the policy in force is not the one in the file.
	ReloadFailed bool
	// UntrustedProxy is the address of a proxy that asks for decisions, and may not.
	UntrustedProxy string
	// StateFault says why the command has no state file, if it should have one.
	StateFault string
	// Admin is the caller command's --admin, for whoever reads the page.
	Admin string
}

type key struct{}

// With returns the context for a request to the page.
func With(ctx context.Context, s State) context.Context { return context.WithValue(ctx, key{}, s) }

// From returns what [With] was given, or the zero State outside the command.
func From(ctx context.Context) State {
	s, _ := ctx.Value(key{}).(State)
	return s
}
