package redisstore

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/binary"
	"errors"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/redis/rueidis"

	"github.com/botbudget/botbudget/limiter"
)

//go:embed payers.lua
var payersSource string

const (
	payersPrefix = "payers:v1:"
	// payerParts is how many keys the list is cut into, so that a write copies little.
	payerParts = 1024
	// relistAfter is how long a Redis that has lost the list can go without an active payer.
	relistAfter = time.Hour
	// retryListing is the pause after the list could not be written.
	retryListing = time.Second
)

func hasStatement(b *limiter.Bucket) bool { return b.Billing.Day != 0 && b.Payer != "" }

// A listing says whose a bucket is, since its key and its record hold only hashes.
type listing struct {
	owner       ownerHash
	payer, name string
	quota       int64
	period      limiter.Period
}

const (
	ownerHashSize = 18
	// listingHead is the owner's hash, the name's, the quota, a flag and the name's length.
	listingHead = ownerHashSize + 2*numberSize + 1 + 4
)

type ownerHash [ownerHashSize]byte

func hashOwner(owner string) ownerHash {
	sum := sha256.Sum256([]byte(owner))
	return ownerHash(sum[:])
}

func (l *listing) part() int { return int(binary.BigEndian.Uint16(l.owner[:])) % payerParts }

func (l *listing) pack() string {
	b := appendNumbers(l.owner[:], nameID(l.name), l.quota)
	b = append(b, flag(l.period == limiter.Monthly))
	b = binary.LittleEndian.AppendUint32(b, uint32(len(l.name)))
	return string(b) + l.name + l.payer
}

// unpackListings reads one part of the list.
func unpackListings(value []byte) (listings []listing, ok bool) {
	const frame = numberSize + 4
	for len(value) > 0 {
		if len(value) < frame+listingHead {
			return nil, false
		}
		size := int(binary.LittleEndian.Uint32(value[numberSize:]))
		entry := value[frame:]
		nameEnd := listingHead + int(binary.LittleEndian.Uint32(entry[listingHead-4:]))
		if size > len(entry) || nameEnd > size {
			return nil, false
		}
		l := listing{
			owner: ownerHash(entry), quota: readNumber(entry[ownerHashSize+numberSize:]), period: limiter.Daily,
			name: string(entry[listingHead:nameEnd]), payer: string(entry[nameEnd:size]),
		}
		if entry[ownerHashSize+2*numberSize] == 1 {
			l.period = limiter.Monthly
		}
		listings = append(listings, l)
		value = entry[size:]
	}
	return listings, true
}

type bucketName struct{ owner, name string }

// payers knows which buckets this process has lately put on the list, and which it has yet to.
// No request waits for that.
type payers struct {
	wake chan struct{}
	// writing is held while pending entries are on their way.
	writing sync.Mutex

	mu      sync.Mutex
	since   time.Time
	listed  map[bucketName]int64 // with the quota
	pending map[bucketName]listing
}

func newPayers() *payers {
	return &payers{wake: make(chan struct{}, 1), listed: map[bucketName]int64{}, pending: map[bucketName]listing{}}
}

// note takes in a request that was charged.
func (p *payers) note(req limiter.Request, states []limiter.State) {
	for i := range req.Buckets {
		if b := &req.Buckets[i]; hasStatement(b) && b.Cost > 0 {
			beginsPeriod := states[i].Spent == b.Cost // or Redis has lost everything
			p.noteSpend(b, req.Now, beginsPeriod)
		}
	}
}

func (p *payers) noteSpend(b *limiter.Bucket, now time.Time, beginsPeriod bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.since).Abs() >= relistAfter {
		p.since, p.listed = now, map[bucketName]int64{}
	}
	name := bucketName{b.Owner, b.Name}
	if p.listed[name] == b.Quota && !beginsPeriod {
		return
	}
	p.listed[name] = b.Quota
	p.pending[name] = listing{owner: hashOwner(b.Owner), payer: b.Payer, name: b.Name, quota: b.Quota, period: b.Period}
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

func (p *payers) takePending() map[bucketName]listing {
	p.mu.Lock()
	defer p.mu.Unlock()
	pending := p.pending
	p.pending = map[bucketName]listing{}
	return pending
}

func (p *payers) putBack(failed map[bucketName]listing) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.Copy(failed, p.pending)
	p.pending = failed
}

func (s *Store) keepPayersListed(ctx context.Context) {
	var retry <-chan time.Time
	for {
		select {
		case <-s.payers.wake:
		case <-retry:
		case <-ctx.Done():
			return
		}
		retry = nil
		attempt, cancel := context.WithTimeout(ctx, connTimeout)
		if s.listPayers(attempt) != nil {
			retry = time.After(retryListing)
		}
		cancel()
	}
}

func (s *Store) payersKey(part int) string { return s.prefix + payersPrefix + strconv.Itoa(part) }

// listPayers writes the entries that are pending.
func (s *Store) listPayers(ctx context.Context) error {
	s.payers.writing.Lock()
	defer s.payers.writing.Unlock()
	pending := s.payers.takePending()
	if len(pending) == 0 {
		return nil
	}
	now := strconv.FormatInt(s.clock(time.Now()), 10)
	byPart := map[int][]string{}
	for _, l := range pending {
		byPart[l.part()] = append(byPart[l.part()], l.pack())
	}
	var runs []rueidis.LuaExec
	for part, entries := range byPart {
		runs = append(runs, rueidis.LuaExec{Keys: []string{s.payersKey(part)}, Args: append([]string{now}, entries...)})
	}
	results, err := s.await(ctx, func(ctx context.Context, client rueidis.Client) []rueidis.RedisResult {
		return runEach(ctx, client, s.payersScript, runs)
	})
	for _, result := range results {
		err = errors.Join(err, result.Error())
	}
	if err != nil {
		s.payers.putBack(pending)
	}
	return err
}

// runEach runs a script for each key at once. ExecMulti would need the right to SCRIPT LOAD.
func runEach(ctx context.Context, client rueidis.Client, script *rueidis.Lua, runs []rueidis.LuaExec) []rueidis.RedisResult {
	results := make([]rueidis.RedisResult, len(runs))
	var wg sync.WaitGroup
	for i, run := range runs {
		wg.Go(func() { results[i] = script.Exec(ctx, client, run.Keys, run.Args) })
	}
	wg.Wait()
	return results
}
