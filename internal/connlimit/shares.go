// Package connlimit keeps a command's connections below its limit on open files, and
// decides which one goes when another needs its place.
package connlimit

const (
	// maxFiles stands in for a limit that is higher, or that the system does not have.
	maxFiles = 1 << 20
	// maxReserve bounds what is kept for all but callers and the upstream.
	maxReserve = 4096
)

// Shares divides the files that the process may open. What is left over is for Redis,
// look-ups and logs.
type Shares struct {
	// Traffic is for the connections of callers and to the upstream.
	Traffic int
	// Admin is for those to the admin address.
	Admin int
}

// OfProcess returns the shares of this process's limit.
func OfProcess() Shares {
	files := openFileLimit()
	reserve := min(files/4, maxReserve)
	return Shares{Traffic: files - reserve, Admin: reserve / 4}
}

// EachWay is how many callers a proxy takes, and how many connections it makes for them.
func (s Shares) EachWay() int { return s.Traffic / 2 }
