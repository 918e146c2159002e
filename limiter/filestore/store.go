package filestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/internal/embedded"
	"github.com/botbudget/botbudget/limiter"
)

// saveInterval leaves a write the rest of the second.
const saveInterval = 900 * time.Millisecond

// Config holds the settings of a [Store].
type Config struct {
	_ [0]func()

	// MaxCallers is that of [limiter.MemoryConfig].
	MaxCallers int
	// Logger is told when the file cannot be written, and when it can again. Nil
	// means slog.Default().
	Logger *slog.Logger
}

// Store is a [limiter.Store] with all of the optional interfaces. It is safe for concurrent use.
//
// If the file cannot be written, as on a full disk, the Store goes on deciding and keeps
// trying, and the middleware's Health says so.
type Store struct {
	embeddedMark

	memory *limiter.Memory
	path   string
	log    *slog.Logger
	close  func() error
	fault  atomic.Pointer[error]

	saving sync.Mutex
	file   *file
}

var _ interface {
	limiter.BillingStore
	limiter.Resetter
	limiter.BlockNamer
	limiter.SecretStore
} = (*Store)(nil)

// embeddedMark keeps the embedded field unexported.
type embeddedMark = embedded.Mark

// Open returns the store in the file at path, which it creates if the folder has none. It
// fails, and leaves the file as it is, if that is in use, cannot be written, is damaged, or
// is from a newer release. Call Close when done.
func Open(path string) (*Store, error) { return Config{}.Open(path) }

// Open is [Open] with these settings.
func (cfg Config) Open(path string) (*Store, error) {
	memory := limiter.NewMemory(limiter.MemoryConfig{MaxCallers: cfg.MaxCallers})
	f, err := load(path, memory)
	if err != nil {
		return nil, fmt.Errorf("the state file %s: %w", path, err)
	}
	memory.Unsaved() // from here on, it notes what changes
	s := &Store{memory: memory, path: path, log: cmp.Or(cfg.Logger, slog.Default()), file: f}
	s.embeddedMark = embedded.For(s, embedded.Parts{Memory: memory, Unsaved: s.unsaved})

	ctx, stop := context.WithCancel(context.Background())
	var saver sync.WaitGroup
	saver.Go(func() { s.keepSaving(ctx) })
	s.close = sync.OnceValue(func() error {
		stop()
		saver.Wait()
		return errors.Join(s.save(), f.db.Close())
	})
	return s, nil
}

func (s *Store) keepSaving(ctx context.Context) {
	ticker := time.NewTicker(saveInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = s.save() // it has logged the error, and kept it for unsaved
		case <-ctx.Done():
			return
		}
	}
}

func (s *Store) save() error {
	s.saving.Lock()
	defer s.saving.Unlock()
	failedBefore := s.unsaved() != nil
	err := s.file.write(s.memory.Unsaved())
	if err != nil {
		err = fmt.Errorf("the state file %s cannot be written: %w", s.path, err)
	}
	s.fault.Store(&err)
	switch {
	case err != nil && !failedBefore:
		s.log.Error("botbudget: budgets are kept only in memory until the state file can be written again", "error", err)
	case err == nil && failedBefore:
		s.log.Info("botbudget: the state file is being written again")
	}
	return err
}

func (s *Store) unsaved() error {
	if fault := s.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

// Close writes what has changed and releases the file. What is charged afterwards is not
// saved. Close may be called again.
func (s *Store) Close() error { return s.close() }

// Take implements [limiter.Store].
func (s *Store) Take(ctx context.Context, req limiter.Request) (limiter.Result, error) {
	return s.memory.Take(ctx, req)
}

// KeepsPeriods implements [limiter.PeriodStore].
func (*Store) KeepsPeriods() {}

// KeepsHolds implements [limiter.HoldStore].
func (*Store) KeepsHolds() {}

// Statements implements [limiter.BillingStore].
func (s *Store) Statements(ctx context.Context, now time.Time) ([]limiter.Statement, error) {
	return s.memory.Statements(ctx, now)
}

// Reset implements [limiter.Resetter].
func (s *Store) Reset(ctx context.Context, now time.Time, buckets []limiter.Bucket) error {
	return s.memory.Reset(ctx, now, buckets)
}

// SetBlock implements [limiter.BlockList].
func (s *Store) SetBlock(ctx context.Context, now time.Time, owner string, d time.Duration) error {
	return s.memory.SetBlock(ctx, now, owner, d)
}

// Blocks implements [limiter.BlockList].
func (s *Store) Blocks(ctx context.Context, now time.Time, known string) (limiter.Blocks, error) {
	return s.memory.Blocks(ctx, now, known)
}

// BlockNames implements [limiter.BlockNamer].
func (s *Store) BlockNames(ctx context.Context, ids []limiter.BlockID) (map[limiter.BlockID]string, error) {
	return s.memory.BlockNames(ctx, ids)
}
