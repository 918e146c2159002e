package ledger

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

const (
	pollInterval = time.Second
	// reportAfter is how many polls fail in a row before one line is logged.
	reportAfter = 30
)

// blockEnds says when each block is over, on the requests' clock.
type blockEnds map[limiter.BlockID]time.Time

// A blockMirror is this process's copy of a remote store's block list.
type blockMirror struct {
	// current is nil if there are no blocks, and unloaded at first. What it points
	// to never changes.
	current  atomic.Pointer[blockEnds]
	unloaded *blockEnds
	loaded   chan struct{} // closed when nobody is to wait any more
	endWait  func()

	// unreachable says that the store failed the latest poll.
	unreachable atomic.Bool

	stop    context.CancelFunc
	stopped chan struct{}

	mu      sync.Mutex
	version string
	edits   blockEnds // made here since the latest poll began, which may miss them
}

// followBlocks calls back each time that the store answers after it did not.
func followBlocks(store limiter.BlockList, clock func() time.Time, log *slog.Logger, back func()) *blockMirror {
	ctx, stop := context.WithCancel(context.Background())
	m := &blockMirror{
		unloaded: new(blockEnds),
		loaded:   make(chan struct{}),
		stop:     stop,
		stopped:  make(chan struct{}),
		edits:    blockEnds{},
	}
	m.current.Store(m.unloaded)
	m.endWait = sync.OnceFunc(func() {
		m.current.CompareAndSwap(m.unloaded, nil)
		close(m.loaded)
	})
	go func() {
		defer close(m.stopped)
		ticker := time.NewTicker(pollInterval)
		defer ticker.Stop()
		for failures := 0; ctx.Err() == nil; {
			err := operate(ctx, func(ctx context.Context) error { return m.poll(ctx, store, clock) })
			m.endWait()
			if ctx.Err() != nil {
				return
			}
			answered := err == nil || errors.Is(err, limiter.ErrCorrupt)
			if answered && m.unreachable.Load() {
				back()
			}
			m.unreachable.Store(!answered)
			if err == nil {
				failures = 0
			} else {
				failures++
			}
			if failures == reportAfter {
				log.Warn("botbudget: cannot read the store's list of blocked callers, so the last one read stays in force", "error", err)
			}
			select {
			case <-ticker.C:
			case <-ctx.Done():
			}
		}
	}()
	return m
}

func (m *blockMirror) poll(ctx context.Context, store limiter.BlockList, clock func() time.Time) error {
	m.mu.Lock()
	known := m.version
	clear(m.edits)
	m.mu.Unlock()
	list, err := store.Blocks(ctx, clock(), known)
	if err != nil {
		return err
	}
	now := clock()
	m.mu.Lock()
	defer m.mu.Unlock()
	if known != "" && list.Version == known {
		return nil
	}
	ends := make(blockEnds, len(list.Left))
	for id, left := range list.Left {
		ends[id] = now.Add(left)
	}
	maps.Copy(ends, m.edits)
	if len(m.edits) == 0 {
		m.version = list.Version
	}
	m.publish(ends, now)
	return nil
}

// set records a change that the store has accepted.
func (m *blockMirror) set(id limiter.BlockID, now time.Time, d time.Duration) {
	var end time.Time // a lifted block is over on any clock
	if d > 0 {
		end = now.Add(d)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	ends := blockEnds{}
	if current := m.current.Load(); current != nil {
		maps.Copy(ends, *current)
	}
	ends[id] = end
	m.edits[id] = end
	m.version = ""
	m.publish(ends, now)
}

func (m *blockMirror) publish(ends blockEnds, now time.Time) {
	maps.DeleteFunc(ends, func(_ limiter.BlockID, end time.Time) bool { return !end.After(now) })
	if len(ends) == 0 {
		m.current.Store(nil)
	} else {
		m.current.Store(&ends)
	}
}

func (m *blockMirror) left(owner string, now time.Time, patience time.Duration) time.Duration {
	if m.current.Load() == m.unloaded {
		select {
		case <-m.loaded:
		case <-time.After(patience):
			m.endWait()
		}
	}
	if ends := m.current.Load(); ends != nil {
		if end, found := (*ends)[limiter.BlockIDOf(owner)]; found {
			return max(end.Sub(now), 0)
		}
	}
	return 0
}
