package redisstore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/redis/rueidis"

	"github.com/botbudget/botbudget/internal/storeclock"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/limiter/internal/calendar"
)

const (
	valueMagic = "bbv1"
	headerSize = len(valueMagic) + numberSize
	recordSize = 6 * numberSize
	// billedMark, plus the billing day, is a month's carry.
	billedMark = 1<<45 - 32
	// keysAtOnce bounds the replies that are held while statements are read.
	keysAtOnce = 1024
)

// Statements implements [limiter.BillingStore], on Redis's clock. It reads each bucket as
// it stands at some moment of the call.
func (s *Store) Statements(ctx context.Context, now time.Time) ([]limiter.Statement, error) {
	if err := s.listPayers(ctx); err != nil {
		return nil, err
	}
	listings, err := s.readListings(ctx)
	if err != nil {
		return nil, err
	}
	at, err := s.time(ctx, now)
	if err != nil {
		return nil, err
	}
	var all []limiter.Statement
	for some := range slices.Chunk(listings, keysAtOnce) {
		keys := make([]string, len(some))
		for i := range some {
			keys[i] = s.keyOf(some[i].owner)
		}
		values, err := s.getAll(ctx, keys)
		if err != nil {
			return nil, err
		}
		for i, value := range values {
			if len(value) > 0 && (len(value)%recordSize != headerSize || string(value[:len(valueMagic)]) != valueMagic) {
				return nil, corrupt(keys[i])
			}
			if statement := some[i].statement(value, at); statement.Current.Spent+statement.Previous.Spent > 0 {
				all = append(all, statement)
			}
		}
	}
	return all, nil
}

func (s *Store) readListings(ctx context.Context) ([]listing, error) {
	keys := make([]string, payerParts)
	for part := range keys {
		keys[part] = s.payersKey(part)
	}
	values, err := s.getAll(ctx, keys)
	if err != nil {
		return nil, err
	}
	var all []listing
	for part, value := range values {
		listings, ok := unpackListings(value)
		if !ok {
			return nil, corrupt(keys[part])
		}
		all = append(all, listings...)
	}
	return all, nil
}

// getAll returns nil for a key that does not exist.
func (s *Store) getAll(ctx context.Context, keys []string) ([][]byte, error) {
	results, err := s.doAll(ctx, func(b rueidis.Builder) (gets rueidis.Commands) {
		for _, key := range keys {
			gets = append(gets, b.Get().Key(key).Build())
		}
		return gets
	})
	if err != nil {
		return nil, err
	}
	values := make([][]byte, len(keys))
	for i, result := range results {
		values[i], err = result.AsBytes()
		if err != nil && !rueidis.IsRedisNil(err) {
			return nil, fmt.Errorf("redisstore: %w", err)
		}
	}
	return values, nil
}

// time reads Redis's clock.
func (s *Store) time(ctx context.Context, now time.Time) (int64, error) {
	if storeclock.TrustsNow(s) {
		return now.UnixMicro(), nil
	}
	results, err := s.doAll(ctx, func(b rueidis.Builder) rueidis.Commands { return rueidis.Commands{b.Time().Build()} })
	if err != nil {
		return 0, err
	}
	parts, err := results[0].AsIntSlice()
	if err != nil || len(parts) != 2 {
		return 0, errBadReply
	}
	return parts[0]*1_000_000 + parts[1], nil
}

// A record is one of those in an owner's value, without its name and its end.
type record struct{ at, spent, carry, blockedUntil int64 }

func findRecord(value []byte, name int64) (record, bool) {
	for pos := headerSize; pos < len(value); pos += recordSize {
		field := func(n int) int64 { return readNumber(value[pos+n*numberSize:]) }
		if field(0) == name%(1<<53) {
			return record{at: field(1), spent: field(2), carry: field(3), blockedUntil: field(4)}, true
		}
	}
	return record{}, false
}

func (l *listing) cycleOf(r record) calendar.Cycle {
	if l.period == limiter.Daily {
		return calendar.Daily
	}
	return calendar.Cycle(max(r.carry-billedMark, 1))
}

// statement reads the listed bucket in its owner's value.
func (l *listing) statement(value []byte, now int64) limiter.Statement {
	id := nameID(l.name)
	var beforeLast calendar.Span
	earlier, found := findRecord(value, id+2)
	if found {
		beforeLast = l.cycleOf(earlier).After(calendar.Span{Until: earlier.blockedUntil}, earlier.at, earlier.spent)
	}
	r, found := findRecord(value, id)
	if !found { // it was tidied away with nothing spent, so the earlier one has the billing day
		r = record{at: now, carry: earlier.carry}
	}
	cycle := l.cycleOf(r)
	current, previous := cycle.AsOf(now, cycle.After(beforeLast, r.at, r.spent), beforeLast)
	return limiter.Statement{
		Payer: l.payer, Name: l.name, Quota: l.quota,
		Current: limiter.Spend(current.InTime()), Previous: limiter.Spend(previous.InTime()),
	}
}
