package redisstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
	"golang.org/x/time/rate"

	"github.com/botbudget/botbudget/internal/punctual"
	"github.com/botbudget/botbudget/internal/shard"
	"github.com/botbudget/botbudget/internal/storeclock"
	"github.com/botbudget/botbudget/limiter"
)

const (
	// connTimeout is how long a dial, a handshake or a ping may go unanswered
	// before the connection is dropped.
	connTimeout = 2 * time.Second
	// connectInterval separates attempts at the first connection.
	connectInterval = 250 * time.Millisecond
	// topologyInterval bounds how long a missed failover goes unnoticed.
	topologyInterval = 5 * time.Second
	maxRedirections  = 5
	// maxInFlight bounds the calls that pile up behind a silent server.
	maxInFlight = 8192
)

var (
	errClosed       = errors.New("redisstore: the store is closed")
	errBacklog      = errors.New("redisstore: too many calls are waiting for Redis")
	errCrossedSlots = errors.New("redisstore: the server refused keys of different slots")
	errBadReply     = errors.New("redisstore: the server's reply is not the script's")
)

// Config holds what a URL cannot say.
type Config struct {
	_ [0]func()

	// TLS is for a private authority or a client certificate, and needs a
	// rediss or valkeys URL. Nil trusts the system's authorities.
	TLS *tls.Config
	// Logger is told if the first connection fails, when it then succeeds, and of
	// blocks that were put back. Later failures are Take's errors. Nil means slog.Default().
	Logger *slog.Logger
}

// Store is a [limiter.Store] in Redis or Valkey, with all of the optional interfaces.
// It is safe for concurrent use.
type Store struct {
	punctualMark
	shardMark
	clockChoice //nolint:unused // Package storeclock reaches it.

	prefix       string
	script       *rueidis.Lua
	blocksScript *rueidis.Lua
	payersScript *rueidis.Lua
	log          *slog.Logger

	payers *payers

	readingBlocks sync.Mutex
	lastBlocks    blockReading

	link     atomic.Pointer[link]
	tried    chan struct{} // closed once link is set
	inFlight atomic.Int64
	redials  *rate.Limiter
	stop     context.CancelFunc
	stopped  chan struct{}

	idleLine  atomic.Pointer[line]
	untilLine atomic.Int64 // see loneCalls

	topology atomic.Pointer[topology] // nil outside Cluster
	// hiddenSlots is set once a server that is no Cluster refuses keys of two slots.
	hiddenSlots atomic.Bool

	mu      sync.Mutex
	filling *batch // the batch that a new call may join, if any
}

var _ interface {
	limiter.BillingStore
	limiter.Resetter
	limiter.BlockList
} = (*Store)(nil)

// These keep the embedded fields unexported.
type (
	punctualMark = punctual.Mark
	shardMark    = shard.Mark
	clockChoice  = storeclock.Choice //nolint:unused // Package storeclock reaches it.
)

// A link is a client, or the reason that there is none.
type link struct {
	client rueidis.Client
	err    error
}

// Open returns a store for the server at url, whose form is in the package
// overview. It connects in the background and keeps trying, so it fails only
// for a fault in url or cfg. Its errors never quote url. Call Close when done.
func Open(url string, cfg Config) (*Store, error) {
	t, err := parseURL(url, cfg.TLS)
	if err != nil {
		return nil, err
	}
	opt := t.option
	opt.DisableRetry = true // a command that got no answer may have been charged
	opt.DisableCache = true
	opt.AlwaysPipelining = true // which also notices a dead connection while idle
	opt.PipelineMultiplex = -1  // one connection a server makes the largest batches
	opt.ConnWriteTimeout = connTimeout
	opt.DialCtxFn = seeds(slices.Clone(opt.InitAddress)).dial
	opt.Dialer.Timeout = connTimeout
	opt.Sentinel.Dialer.Timeout = connTimeout
	opt.Sentinel.TopologyRefreshInterval = topologyInterval
	opt.ClusterOption.MaxMovedRedirections = maxRedirections

	ctx, stop := context.WithCancel(context.Background())
	s := &Store{
		prefix:       t.prefix,
		script:       rueidis.NewLuaScript(takeSource),
		blocksScript: rueidis.NewLuaScript(blocksSource),
		payersScript: rueidis.NewLuaScript(payersSource),
		log:          cmp.Or(cfg.Logger, slog.Default()),
		payers:       newPayers(),
		tried:        make(chan struct{}),
		redials:      rate.NewLimiter(rate.Every(redialInterval), 1),
		stop:         stop,
		stopped:      make(chan struct{}),
	}
	s.punctualMark = punctual.For(s)
	s.shardMark = shard.With(shardMap{s})
	go func() {
		defer close(s.stopped)
		client := s.connect(ctx, opt, s.log)
		var keeper sync.WaitGroup
		defer keeper.Wait()
		if client != nil {
			s.readTopology(ctx, client)
			keeper.Go(func() { s.keepPayersListed(ctx) })
			if client.Mode() == rueidis.ClientModeStandalone {
				keeper.Go(func() { s.keepLine(ctx, opt) })
			}
		}
		for ctx.Err() == nil {
			select {
			case <-time.After(topologyInterval):
				s.readTopology(ctx, client)
			case <-ctx.Done():
			}
		}
		s.link.Store(&link{err: errClosed})
		if client != nil {
			client.Close()
		}
	}()
	return s, nil
}

// connect tries until it has a client, which from then on reconnects by itself.
// It returns nil if ctx ends first.
func (s *Store) connect(ctx context.Context, opt rueidis.ClientOption, log *slog.Logger) rueidis.Client {
	for first := true; ; first = false {
		client, err := rueidis.NewClient(opt)
		if err == nil {
			s.link.Store(&link{client: client})
		} else {
			s.link.Store(&link{err: fmt.Errorf("redisstore: not connected: %w", err)})
		}
		if first {
			close(s.tried)
		}
		switch {
		case err == nil:
			if !first {
				log.Info("botbudget: connected to Redis")
			}
			return client
		case first && ctx.Err() == nil:
			log.Warn("botbudget: cannot connect to Redis yet, and will keep trying", "error", err)
		}
		select {
		case <-time.After(connectInterval):
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *Store) client(ctx context.Context) (rueidis.Client, error) {
	if s.link.Load() == nil {
		select {
		case <-s.tried:
		case <-ctx.Done():
		}
	}
	if ctx.Err() != nil {
		return nil, gaveUp(ctx)
	}
	l := s.link.Load()
	return l.client, l.err
}

func gaveUp(ctx context.Context) error {
	return fmt.Errorf("redisstore: no answer from Redis: %w", context.Cause(ctx))
}

// Close drops the connections, which takes a few seconds if Redis is silent.
// Take fails afterwards. Close may be called again, and always returns nil.
func (s *Store) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), connTimeout)
	defer cancel()
	_ = s.listPayers(ctx) // a payer that is missed is listed by its next request
	s.stop()
	<-s.stopped
	return nil
}
