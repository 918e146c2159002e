package redisstore

import (
	"bytes"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

// A list from which the last block was lifted looks like one that was lost. So a list is
// given a mark: a record that blocks nobody and outlasts every block. A list that lacks
// the mark that it had has been lost, even if another has been begun since.

// markPrefix begins a mark's ID, and the rest is random.
const markPrefix = "bb:mark:"

// A blockReading is the list as it stood at a time on Redis's clock.
type blockReading struct {
	version string
	at      int64
	records []byte
}

func isMark(record []byte) bool { return bytes.HasPrefix(record, []byte(markPrefix)) }

// blocks yields each block with its end.
func (r *blockReading) blocks(yield func(limiter.BlockID, int64) bool) {
	for record := range slices.Chunk(r.records, blockRecordSize) {
		if !isMark(record) && !yield(limiter.BlockID(record), readNumber(record[blockIDSize:])) {
			return
		}
	}
}

// blocksAfter counts the blocks that end after a time.
func (r *blockReading) blocksAfter(at int64) (n int) {
	for _, end := range r.blocks {
		if end > at {
			n++
		}
	}
	return n
}

func (r *blockReading) marks() (ids []limiter.BlockID) {
	for record := range slices.Chunk(r.records, blockRecordSize) {
		if isMark(record) {
			ids = append(ids, limiter.BlockID(record))
		}
	}
	return ids
}

// wasLost reports whether a later reading has none of r's marks.
func (r *blockReading) wasLost(later *blockReading) bool {
	had, has := r.marks(), later.marks()
	return len(had) > 0 && !slices.ContainsFunc(had, func(id limiter.BlockID) bool { return slices.Contains(has, id) })
}

// mend puts back the blocks of a list that was lost, or marks a list that has no mark. It
// returns the list as it then is.
func (s *Store) mend(ctx context.Context, now time.Time, list blockReading) (blockReading, error) {
	var records []byte
	lost := 0
	if s.lastBlocks.wasLost(&list) {
		lost = s.lastBlocks.blocksAfter(list.at)
	}
	switch {
	case lost > 0:
		records = s.lastBlocks.records
	case len(list.records) > 0 && len(list.marks()) == 0 && len(list.records) < limiter.MaxBlocks*blockRecordSize:
		records = appendNumbers([]byte((markPrefix + rand.Text())[:blockIDSize]), 0)
	default:
		return list, nil
	}
	if _, err := s.runBlocks(ctx, now, newVersion(), "merge", string(records)); err != nil {
		return blockReading{}, err
	}
	if lost > 0 {
		s.log.Warn("botbudget: Redis had lost its list of blocked callers, which was put back", "blocks", lost)
	}
	return s.readBlocks(ctx, now, "")
}
