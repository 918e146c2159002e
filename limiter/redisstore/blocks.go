package redisstore

import (
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"github.com/botbudget/botbudget/limiter"
)

//go:embed blocks.lua
var blocksSource string

const (
	blocksKey       = "blocks:v1"
	blocksMagic     = "bbb1"
	versionSize     = 16
	blockIDSize     = len(limiter.BlockID{})
	blockRecordSize = blockIDSize + numberSize
)

// The numbers that blocks.lua answers with.
const (
	blockSet = iota
	blocksUnreadable
	blocksFull
)

// SetBlock implements [limiter.BlockList], on Redis's clock. If ctx ends first,
// Redis may still set the block.
func (s *Store) SetBlock(ctx context.Context, now time.Time, owner string, d time.Duration) error {
	if err := limiter.ValidateBlock(now, d); err != nil {
		return err
	}
	// The list is read before and after, so that what would be put back is as it is now.
	if _, err := s.Blocks(ctx, now, ""); err != nil {
		return err
	}
	id := limiter.BlockIDOf(owner)
	reply, err := s.runBlocks(ctx, now, newVersion(), "set", string(id[:]), strconv.FormatInt(d.Microseconds(), 10))
	if err != nil {
		return err
	}
	switch code, err := reply.ToInt64(); {
	case err == nil && code == blockSet:
		s.nameBlock(ctx, owner, d)
		_, _ = s.Blocks(ctx, now, "")
		return nil
	case err == nil && code == blocksFull:
		return limiter.ErrTooManyBlocks
	}
	return errBadReply
}

// newVersion is random, since a counter would repeat itself after a flush or a failover.
func newVersion() string { return blocksMagic + rand.Text()[:versionSize] }

// Blocks implements [limiter.BlockList], on Redis's clock. If Redis has lost the list since
// the last call, Blocks first puts back what it read then.
func (s *Store) Blocks(ctx context.Context, now time.Time, known string) (limiter.Blocks, error) {
	s.readingBlocks.Lock()
	defer s.readingBlocks.Unlock()
	list, err := s.readBlocks(ctx, now, known)
	if err == nil && list.version != known {
		list, err = s.mend(ctx, now, list)
	}
	if err != nil {
		return limiter.Blocks{}, err
	}
	if list.version == known {
		return limiter.Blocks{Version: known}, nil
	}
	s.lastBlocks = list
	left := make(map[limiter.BlockID]time.Duration, len(list.records)/blockRecordSize)
	for id, end := range list.blocks {
		left[id] = time.Duration(end-list.at) * time.Microsecond
	}
	return limiter.Blocks{Version: list.version, Left: left}, nil
}

// readBlocks returns only the version if that is the known one.
func (s *Store) readBlocks(ctx context.Context, now time.Time, known string) (blockReading, error) {
	reply, err := s.runBlocks(ctx, now, known)
	if err != nil {
		return blockReading{}, err
	}
	fields, err := reply.ToArray()
	if err != nil || len(fields) == 0 {
		return blockReading{}, errBadReply
	}
	version, _ := fields[0].ToString()
	if version == known && known != "" {
		return blockReading{version: version}, nil
	}
	if version == "" || len(fields) != 3 {
		return blockReading{}, errBadReply
	}
	at, atErr := fields[1].ToInt64()
	records, err := fields[2].AsBytes()
	if atErr != nil || err != nil || len(records)%blockRecordSize != 0 {
		return blockReading{}, errBadReply
	}
	return blockReading{version: version, at: at, records: records}, nil
}

func (s *Store) runBlocks(ctx context.Context, now time.Time, args ...string) (rueidis.RedisMessage, error) {
	key := s.prefix + blocksKey
	args = append([]string{strconv.FormatInt(s.clock(now), 10)}, args...)
	results, err := s.await(ctx, func(ctx context.Context, client rueidis.Client) []rueidis.RedisResult {
		return []rueidis.RedisResult{s.blocksScript.Exec(ctx, client, []string{key}, args)}
	})
	if err != nil {
		return rueidis.RedisMessage{}, err
	}
	reply, err := results[0].ToMessage()
	if err != nil {
		return reply, fmt.Errorf("redisstore: %w", err)
	}
	if code, err := reply.ToInt64(); err == nil && code == blocksUnreadable {
		return reply, corrupt(key)
	}
	return reply, nil
}
