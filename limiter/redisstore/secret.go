package redisstore

import (
	"context"
	"fmt"

	"github.com/redis/rueidis"
)

const secretPrefix = "secret:v1:" //nolint:gosec // it is part of a key's name

// Secret implements [limiter.SecretStore].
func (s *Store) Secret(ctx context.Context, name string, fresh []byte) ([]byte, error) {
	key := s.prefix + secretPrefix + name
	results, err := s.doAll(ctx, func(b rueidis.Builder) rueidis.Commands {
		return rueidis.Commands{b.Set().Key(key).Value(string(fresh)).Nx().Build(), b.Get().Key(key).Build()}
	})
	if err != nil {
		return nil, err
	}
	kept, err := results[1].AsBytes()
	if rueidis.IsRedisNil(err) {
		err = results[0].Error() // it says why nothing was set
	}
	if err != nil {
		return nil, fmt.Errorf("redisstore: %w", err)
	}
	return kept, nil
}
