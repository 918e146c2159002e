package redisstore

import (
	"context"

	"github.com/redis/rueidis"
)

// await makes calls in a goroutine, for the reason that start gives, and waits for them
// until ctx ends.
func (s *Store) await(
	ctx context.Context, calls func(context.Context, rueidis.Client) []rueidis.RedisResult,
) ([]rueidis.RedisResult, error) {
	client, err := s.client(ctx)
	if err != nil {
		return nil, err
	}
	done := make(chan []rueidis.RedisResult, 1)
	go func() {
		results := calls(context.WithoutCancel(ctx), client)
		done <- results
		if len(results) > 0 {
			s.leaveReplica(client, results[0].Error())
		}
	}()
	select {
	case results := <-done:
		return results, nil
	case <-ctx.Done():
		return nil, gaveUp(ctx)
	}
}

// doAll sends commands together.
func (s *Store) doAll(
	ctx context.Context, build func(rueidis.Builder) rueidis.Commands,
) ([]rueidis.RedisResult, error) {
	return s.await(ctx, func(ctx context.Context, client rueidis.Client) []rueidis.RedisResult {
		return client.DoMulti(ctx, build(client.B())...)
	})
}
