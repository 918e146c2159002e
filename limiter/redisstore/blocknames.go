package redisstore

import (
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/redis/rueidis"

	"github.com/botbudget/botbudget/limiter"
)

const blockNamePrefix = "blocked:v1:"

func (s *Store) blockNameKey(id limiter.BlockID) string {
	return s.prefix + blockNamePrefix + base64.RawURLEncoding.EncodeToString(id[:])
}

// nameBlock keeps owner's name for as long as its block of d. A block holds without its
// name, so a failure is not reported.
func (s *Store) nameBlock(ctx context.Context, owner string, d time.Duration) {
	key := s.blockNameKey(limiter.BlockIDOf(owner))
	_, _ = s.doAll(ctx, func(b rueidis.Builder) rueidis.Commands {
		// A lifted block's name expires at once, which needs no right to DEL.
		return rueidis.Commands{b.Set().Key(key).Value(owner).Px(d + time.Millisecond).Build()}
	})
}

// BlockNames implements [limiter.BlockNamer].
func (s *Store) BlockNames(ctx context.Context, ids []limiter.BlockID) (map[limiter.BlockID]string, error) {
	results, err := s.doAll(ctx, func(b rueidis.Builder) (gets rueidis.Commands) {
		for _, id := range ids {
			gets = append(gets, b.Get().Key(s.blockNameKey(id)).Build())
		}
		return gets
	})
	if err != nil {
		return nil, err
	}
	names := map[limiter.BlockID]string{}
	for i, result := range results {
		if err := result.NonRedisError(); err != nil {
			return nil, fmt.Errorf("redisstore: %w", err)
		}
		name, err := result.ToString()
		if err == nil && limiter.BlockIDOf(name) == ids[i] {
			names[ids[i]] = name
		}
	}
	return names, nil
}
