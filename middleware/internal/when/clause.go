package when

// A clause is one test that a Condition makes of a request.
type clause uint8

// The clauses are judged in this order, the cheapest first.
const (
	onKind clause = iota
	onTier
	onPathSketch
	onAddr
	onRoute
	onMethod
	onOperation
	onNetwork
	onCaller
	onHost
	onPath
	onQuery
	onHeader
	onNot
	onFunc
)

// listClauses returns a clause for each field that is set.
func (c *Condition) listClauses() (clauses []clause) {
	isSet := [...]bool{
		onKind:       c.kinds != nil,
		onTier:       c.tiers != nil,
		onPathSketch: c.paths != nil,
		onAddr:       c.addrs != nil,
		onRoute:      c.routes != nil,
		onMethod:     c.methods != nil,
		onOperation:  c.operations != nil,
		onNetwork:    c.networks != nil,
		onCaller:     c.callers != nil,
		onHost:       c.hosts != nil,
		onPath:       c.paths != nil,
		onQuery:      c.query != nil,
		onHeader:     c.header != nil,
		onNot:        c.not != nil,
		onFunc:       c.fn != nil,
	}
	for i, set := range isSet {
		if set {
			clauses = append(clauses, clause(i))
		}
	}
	return clauses
}
