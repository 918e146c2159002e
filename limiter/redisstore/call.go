package redisstore

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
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
	// These stand in a reply in place of a wait.
	waitForEver  = -1
	waitForHolds = -2
)

// A call is one all-or-none charge, and one argument of the script. It is packed,
// because Redis is slow to parse numbers. Numbers are little-endian doubles and
// times are microseconds:
//
//	now; a byte: 0 to take, 1 to adjust, 2 to reset; a byte: how many of the script's keys are this call's
//	for each key, a byte: how many buckets
//	    for each bucket: name, quota, window, cost
//	        a byte, its form: 0 for no more, 1 if it is adjusted or has a Block, 2 if it has a Hold or a Billing
//	        from form 1: block, ceiling of an adjustment
//	        in form 2: tokens, release, lease, the name of the sender's record, from
//	            and three bytes: up to, billing day, has a statement
//
// A window of -1 is a day and -2 a month. On a refund to such a bucket, a ceiling
// of -t drops the refund if more than t of the period is left.
//
// Its reply has two numbers for each bucket: remaining (-1 if blocked) and reset. Five more
// follow for each that has a wait, meets a hold or is in form 2: its place in the call, wait
// (-1 for never, -2 for holds alone), held, lease and spent. If a key is unreadable, the
// reply is instead the integer position of that key, from 1.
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

// windowOf returns what the script takes for b's window.
func windowOf(b *limiter.Bucket) int64 {
	switch b.Period {
	case limiter.Rolling:
		return b.Window.Microseconds()
	case limiter.Daily:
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
		arg:     make([]byte, 0, numberSize+2+len(owners)+(4*numberSize+1)*len(req.Buckets)),
		indexes: make([]int, 0, len(req.Buckets)),
	}
	c.arg = append(appendNumbers(c.arg, s.clock(req.Now)), req.action(), byte(len(owners)))
	for k, owner := range owners {
		c.keys[k] = s.key(owner)
		count := len(c.arg)
		c.arg = append(c.arg, 0)
		for i := range req.Buckets {
			if req.Buckets[i].Owner != owner {
				continue
			}
			c.arg = req.appendBucket(c.arg, i)
			c.arg[count]++
			c.indexes = append(c.indexes, i)
		}
	}
	return c
}

// The forms of a bucket in a call. Unpacking numbers is much of the script's work, so each
// bucket is sent in the shortest that holds it.
const (
	plainForm byte = iota
	ceilingForm
	fullForm
)

func (o *order) formOf(b *limiter.Bucket) byte {
	switch {
	case b.Hold != limiter.Hold{}, b.Billing != limiter.Billing{}:
		return fullForm
	case o.Adjust, b.Block != 0:
		return ceilingForm
	}
	return plainForm
}

func (o *order) appendBucket(arg []byte, i int) []byte {
	b := &o.Buckets[i]
	most, ceiling := 2*b.Quota, b.Quota
	if b.Billing.Day != 0 {
		most = limiter.MaxSpent
	}
	if b.Debt || b.Billing.Day != 0 {
		ceiling = most
	}
	if b.Period != limiter.Rolling && o.undoes != nil {
		ceiling = -o.undoes[i].Reset.Microseconds()
	}
	cost := min(max(b.Cost, -most), most)
	arg = appendNumbers(arg, nameID(b.Name), b.Quota, windowOf(b), cost)
	form := o.formOf(b)
	arg = append(arg, form)
	if form == plainForm {
		return arg
	}
	arg = appendNumbers(arg, b.Block.Microseconds(), ceiling)
	if form == ceilingForm {
		return arg
	}
	var sender int64
	if b.Billing.Sender != 0 {
		sender = max(nameID(b.Name+"\x00"+strconv.FormatUint(b.Billing.Sender, 36)), 1)
	}
	arg = appendNumbers(arg, b.Hold.Tokens, b.Hold.Release, b.Hold.Lease, sender, b.Billing.From)
	return append(arg, flag(b.Hold.UpTo), byte(b.Billing.Day), flag(hasStatement(b)))
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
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

func (s *Store) key(owner string) string { return s.keyOf(hashOwner(owner)) }

func (s *Store) keyOf(owner ownerHash) string {
	var encoded [24]byte
	base64.RawURLEncoding.Encode(encoded[:], owner[:])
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
	details := len(packed) - 2*numberSize*len(c.indexes)
	if err != nil || details < 0 || details%(5*numberSize) != 0 {
		return nil, errBadReply
	}
	next := func() int64 {
		n := readNumber(packed)
		packed = packed[numberSize:]
		return n
	}
	states := make([]limiter.State, len(c.indexes))
	for i := range states {
		remaining, reset := next(), next()
		states[i] = limiter.State{Remaining: max(remaining, 0), Reset: time.Duration(reset) * time.Microsecond, Blocked: remaining < 0}
	}
	for len(packed) > 0 {
		i := next()
		if i < 0 || i >= int64(len(states)) {
			return nil, errBadReply
		}
		states[i].Wait, states[i].OnlyHeld = waitOf(next())
		states[i].Held, states[i].Lease, states[i].Spent = next(), next(), next()
	}
	return states, nil
}

func waitOf(replied int64) (wait time.Duration, onlyHeld bool) {
	switch replied {
	case waitForEver:
		return limiter.Never, false
	case waitForHolds:
		return limiter.HeldWait, true
	}
	return time.Duration(replied) * time.Microsecond, false
}
