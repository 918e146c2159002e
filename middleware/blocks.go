package middleware

import (
	"cmp"
	"context"
	"encoding/hex"
	"slices"
	"time"
)

// A BlockedCaller is one block by [Middleware.Block].
type BlockedCaller struct {
	_ [0]func()

	// Caller is the name that the caller is metered under. It is empty if the Store has
	// only the hash: the Store is no limiter.BlockNamer, or an older release set the block.
	Caller string
	// Hash is the start of the name's SHA-256, in hexadecimal.
	Hash string
	Left time.Duration
}

// Blocks reads the blocks by [Middleware.Block] from the Store. Those that end last come
// first.
//
// The error wraps [errors.ErrUnsupported] unless the Store is a limiter.BlockList.
func (m *Middleware) Blocks(ctx context.Context) ([]BlockedCaller, error) {
	left, stored, err := m.meter.Ledger.Blocks(ctx, m.policy.Load().now())
	if err != nil {
		return nil, err
	}
	names, spellings := withOrgsSpelled(stored)
	var blocks []BlockedCaller
	for id, d := range left {
		if spellings[id] {
			continue
		}
		blocks = append(blocks, BlockedCaller{Caller: names[id], Hash: hex.EncodeToString(id[:]), Left: d})
	}
	slices.SortFunc(blocks, func(a, b BlockedCaller) int {
		return cmp.Or(cmp.Compare(b.Left, a.Left), cmp.Compare(a.Hash, b.Hash))
	})
	return blocks, nil
}
