package limiter

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"
)

// MaxBlocks is the most owners that a [BlockList] blocks at once.
const MaxBlocks = 10_000

// ErrTooManyBlocks is wrapped by a [BlockList] that has no room for another owner.
var ErrTooManyBlocks = fmt.Errorf("limiter: %d owners are blocked, which is the most; lift a block first", MaxBlocks)

// BlockList is a [Store] that also keeps the blocks that operators set. They are
// apart from Bucket.Block: Take and Reset neither see nor change them, and whoever
// reads the list enforces it. A shared store uses its own clock in place of now.
type BlockList interface {
	Store
	// SetBlock blocks owner for d from now, in place of any earlier block. d is
	// cut to whole microseconds, and 0 lifts the block. It fails, and changes
	// nothing, if [ValidateBlock] does or with [ErrTooManyBlocks].
	SetBlock(ctx context.Context, now time.Time, owner string, d time.Duration) error
	// Blocks returns the blocks in force. If the list's version is still known,
	// it returns that version alone, cheaply. An empty known always reads the list.
	Blocks(ctx context.Context, now time.Time, known string) (Blocks, error)
}

// BlockNamer is a [BlockList] that keeps the name of each blocked owner beside the list,
// for as long as the block, so that an operator can see who is blocked.
type BlockNamer interface {
	BlockList
	// BlockNames returns the owners that ids stand for, without those that it does not know.
	BlockNames(ctx context.Context, ids []BlockID) (map[BlockID]string, error)
}

// Blocks is a reading of a [BlockList].
type Blocks struct {
	_ struct{}

	// Version is never empty, and never stands for two different lists, even after
	// the store has lost data. It need not change when a block runs out.
	Version string
	// Left has the time left of each block. It belongs to the caller.
	Left map[BlockID]time.Duration
}

// A BlockID stands for an owner in a [BlockList], which so holds no address or name.
type BlockID [16]byte

// BlockIDOf returns the start of owner's SHA-256.
func BlockIDOf(owner string) BlockID {
	sum := sha256.Sum256(append(make([]byte, 0, 128), owner...))
	return BlockID(sum[:])
}

// ValidateBlock returns what is wrong with the arguments of a SetBlock.
func ValidateBlock(now time.Time, d time.Duration) error {
	if d < 0 || d > MaxWindow {
		return fmt.Errorf("limiter: the block is for %v; it must be from 0 to %v", d, MaxWindow)
	}
	return Request{Now: now}.Validate()
}
