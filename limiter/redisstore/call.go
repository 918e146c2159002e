package redisstore

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/redis/rueidis"

	"github.com/botbudget/botbudget/internal/storeclock"
	"github.com/botbudget/botbudget/limiter"
)

//go:embed take.lua
var takeSource string

const (
	layoutVersion = "v1:"
	numberSize    = 8
	// redisClock, in place of a time, makes the script ask Redis.
	redisClock = -1
)

// A call is one all-or-none charge, and one argument of the script. It is packed,
// because Redis is slow to parse numbers. Numbers are little-endian doubles and
// times are microseconds:
//
//	now; a byte: 0 to take, 1 to adjust, 2 to reset; a byte: how many of the script's keys are this call's
//	for each key, a byte: how many buckets
//	    for each bucket: name, quota, window, block, cost, ceiling of an adjustment
//
// A window of -1 is a day and -2 a month. On a refund to such a bucket, a ceiling
// of -t drops the refund if more than t of the period is left.
//
// Its reply has three numbers for each bucket: remaining (-1 if blocked), wait
// (-1 for never) and reset. If a key is unreadable, the reply is instead the
// integer position of that key, from 1.
type call struct {
	keys    []string
	arg     []byte
	indexes []int // where each bucket of arg is in the request
}

// An order is a request with what the optional interfaces add to it.
type order struct {
	limiter.Request
	reset bool // with Adjust
	// undoes, if not nil, has each bucket's state after the charge that this
	// refunds. A period that has begun since then does not get the refund.
	undoes []limiter.State
}

// window returns what the script takes for b's window.
func (o *order) window(b *limiter.Bucket) int64 {
	switch {
	case b.Period == limiter.Rolling:
		return b.Window.Microseconds()
	case o.reset: // which is the same for every period, and needs only a valid window
		return (24 * time.Hour).Microseconds()
	case b.Period == limiter.Daily:
		return -1
	}
	return -2
}

func (o *order) action() byte {
	switch {
	case o.reset:
		return 2
	case o.Adjust:
		return 1
	}
	return 0
}

// clock returns the time to give a script.
func (s *Store) clock(now time.Time) int64 {
	if storeclock.TrustsNow(s) {
		return now.UnixMicro()
	}
	return redisClock
}

// newCall packs the buckets of req that belong to owners.
func (s *Store) newCall(req order, owners []string) call {
	c := call{
		keys:    make([]string, len(owners)),
		arg:     make([]byte, 0, numberSize+2+len(owners)+6*numberSize*len(req.Buckets)),
		indexes: make([]int, 0, len(req.Buckets)),
	}
	c.arg = append(appendNumbers(c.arg, s.clock(req.Now)), req.action(), byte(len(owners)))
	for k, owner := range owners {
		c.keys[k] = s.key(owner)
		count := len(c.arg)
		c.arg = append(c.arg, 0)
		for i, b := range req.Buckets {
			if b.Owner != owner {
				continue
			}
			ceiling := b.Quota
			if b.Debt {
				ceiling *= 2
			}
			if b.Period != limiter.Rolling && req.undoes != nil {
				ceiling = -req.undoes[i].Reset.Microseconds()
			}
			cost := min(max(b.Cost, -2*b.Quota), 2*b.Quota)
			c.arg = appendNumbers(c.arg, nameID(b.Name), b.Quota, req.window(&b), b.Block.Microseconds(), cost, ceiling)
			c.arg[count]++
			c.indexes = append(c.indexes, i)
		}
	}
	return c
}

func ownersOf(buckets []limiter.Bucket) []string {
	var owners []string
	for i := range buckets {
		if owner := buckets[i].Owner; !slices.Contains(owners, owner) {
			owners = append(owners, owner)
		}
	}
	return owners
}

func (s *Store) key(owner string) string {
	sum := sha256.Sum256([]byte(owner))
	var encoded [24]byte
	base64.RawURLEncoding.Encode(encoded[:], sum[:18])
	return s.prefix + layoutVersion + string(encoded[:])
}

// nameID is as much of a name's hash as a double holds exactly.
func nameID(name string) int64 {
	sum := sha256.Sum256([]byte(name))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 11)
}

func appendNumbers(b []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(float64(n)))
	}
	return b
}

func readNumber(b []byte) int64 { return int64(math.Float64frombits(binary.LittleEndian.Uint64(b))) }

func corrupt(key string) error {
	return fmt.Errorf("redisstore: key %q has the wrong type or a corrupt value; delete it: %w", key, limiter.ErrCorrupt)
}

// An answer is the outcome of a call.
type answer struct {
	indexes []int
	states  []limiter.State // one for each of indexes
	err     error
}

// charged reports whether the call is known to have taken its costs.
func (a answer) charged() bool {
	return a.err == nil && !slices.ContainsFunc(a.states, func(s limiter.State) bool { return s.Wait != 0 })
}

func (a answer) copyTo(states []limiter.State) {
	for i, state := range a.states {
		states[a.indexes[i]] = state
	}
}

func (c call) decode(msg rueidis.RedisMessage) ([]limiter.State, error) {
	if msg.IsInt64() {
		if k, _ := msg.ToInt64(); k >= 1 && k <= int64(len(c.keys)) {
			return nil, corrupt(c.keys[k-1])
		}
	}
	packed, err := msg.AsBytes()
	if err != nil || len(packed) != 3*numberSize*len(c.indexes) {
		return nil, errBadReply
	}
	next := func() int64 {
		n := readNumber(packed)
		packed = packed[numberSize:]
		return n
	}
	states := make([]limiter.State, len(c.indexes))
	for i := range states {
		remaining, wait, reset := next(), next(), next()
		states[i] = limiter.State{
			Remaining: max(remaining, 0),
			Wait:      time.Duration(wait) * time.Microsecond,
			Reset:     time.Duration(reset) * time.Microsecond,
			Blocked:   remaining < 0,
		}
		if wait < 0 {
			states[i].Wait = limiter.Never
		}
	}
	return states, nil
}
