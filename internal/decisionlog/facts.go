package decisionlog

import "context"

// Facts is what a log says of a request that is replayed. It stands for the body, which
// no log has. The zero Facts is that of a request in plain HTTP.
type Facts struct {
	// Call, Operation and Marked are a Record's.
	Call, Operation string
	Marked          bool
}

type factsKey struct{}

// WithFacts returns a context under which the middleware's AdmitAs takes facts in place of
// reading a request's body.
func WithFacts(ctx context.Context, facts *Facts) context.Context {
	return context.WithValue(ctx, factsKey{}, facts)
}

// FactsFrom returns the facts of a request that is replayed, and nil for any other.
func FactsFrom(ctx context.Context) *Facts {
	facts, _ := ctx.Value(factsKey{}).(*Facts)
	return facts
}
