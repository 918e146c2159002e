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
	// A counter would repeat itself after a flush or a failover.
	version := blocksMagic + rand.Text()[:versionSize]
	id := limiter.BlockIDOf(owner)
	reply, err := s.runBlocks(ctx, now, version, string(id[:]), strconv.FormatInt(d.Microseconds(), 10))
	if err != nil {
		return err
	}
	switch code, err := reply.ToInt64(); {
	case err == nil && code == blockSet:
		s.nameBlock(ctx, owner, d)
		return nil
	case err == nil && code == blocksFull:
		return limiter.ErrTooManyBlocks
	}
	return errBadReply
}

// Blocks implements [limiter.BlockList], on Redis's clock.
func (s *Store) Blocks(ctx context.Context, now time.Time, known string) (limiter.Blocks, error) {
	reply, err := s.runBlocks(ctx, now, known)
	if err != nil {
		return limiter.Blocks{}, err
	}
	fields, err := reply.ToArray()
	if err != nil || len(fields) == 0 {
		return limiter.Blocks{}, errBadReply
	}
	version, _ := fields[0].ToString()
	if version == known && known != "" {
		return limiter.Blocks{Version: version}, nil
	}
	if version == "" || len(fields) != 3 {
		return limiter.Blocks{}, errBadReply
	}
	at, atErr := fields[1].ToInt64()
	records, err := fields[2].AsBytes()
	if atErr != nil || err != nil || len(records)%blockRecordSize != 0 {
		return limiter.Blocks{}, errBadReply
	}
	left := make(map[limiter.BlockID]time.Duration, len(records)/blockRecordSize)
	for ; len(records) > 0; records = records[blockRecordSize:] {
		left[limiter.BlockID(records)] = time.Duration(readNumber(records[blockIDSize:])-at) * time.Microsecond
	}
	return limiter.Blocks{Version: version, Left: left}, nil
}

// runBlocks runs the script in a goroutine, for the reason that start gives.
func (s *Store) runBlocks(ctx context.Context, now time.Time, args ...string) (rueidis.RedisMessage, error) {
	client, err := s.client(ctx)
	if err != nil {
		return rueidis.RedisMessage{}, err
	}
	key := s.prefix + blocksKey
	done := make(chan rueidis.RedisResult, 1)
	args = append([]string{strconv.FormatInt(s.clock(now), 10)}, args...)
	go func() {
		result := s.blocksScript.Exec(context.WithoutCancel(ctx), client, []string{key}, args)
		done <- result
		s.leaveReplica(client, result.Error())
	}()
	select {
	case result := <-done:
		reply, err := result.ToMessage()
		if err != nil {
			return reply, fmt.Errorf("redisstore: %w", err)
		}
		if code, err := reply.ToInt64(); err == nil && code == blocksUnreadable {
			return reply, corrupt(key)
		}
		return reply, nil
	case <-ctx.Done():
		return rueidis.RedisMessage{}, gaveUp(ctx)
	}
}
