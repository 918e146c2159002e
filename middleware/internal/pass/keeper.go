package pass

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

// Auto stands for the secret that is kept in the store.
const Auto = "auto"

const (
	secretName = "pass"
	// askTime bounds one call to the store. It is asked again each askAgain, since it may have been
	// away, or have lost the secret, or have been given another replica's.
	askTime, askAgain = time.Second, 5 * time.Second
)

// A Keeper makes a secret, and agrees on one with the replicas that share its store. Until the
// store answers it uses its own. It is safe for concurrent use.
type Keeper struct {
	store limiter.SecretStore
	log   *slog.Logger
	// secrets has the one that signs, and then any that did before it.
	secrets atomic.Pointer[[][]byte]

	begin sync.Once
	ctx   context.Context
	stop  context.CancelFunc
	loop  sync.WaitGroup
}

// NewKeeper takes a nil store for none. It does nothing until Start.
func NewKeeper(store limiter.SecretStore, log *slog.Logger) *Keeper {
	k := &Keeper{store: store, log: log}
	k.ctx, k.stop = context.WithCancel(context.Background())
	k.secrets.Store(&[][]byte{[]byte(rand.Text() + rand.Text())})
	return k
}

// current changes whenever the secrets do. It is nil for a nil Keeper.
func (k *Keeper) current() *[][]byte {
	if k == nil {
		return nil
	}
	return k.secrets.Load()
}

// Start waits up to a second for the store's secret, and then follows it. A second call does nothing.
func (k *Keeper) Start() {
	if k.store == nil {
		return
	}
	k.begin.Do(func() {
		if err := k.agree(false); err != nil {
			k.log.Warn("botbudget: the secret for passes is this process's own until the store can keep it", "error", err)
		}
		k.loop.Go(k.follow)
	})
}

func (k *Keeper) follow() {
	ticker := time.NewTicker(askAgain)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = k.agree(true) // the store's health is reported elsewhere
		case <-k.ctx.Done():
			return
		}
	}
}

// agree offers the store the secret in use, and takes the store's. If passes were issued under the
// old one, they stay valid, and are renewed.
func (k *Keeper) agree(wasUsed bool) error {
	ctx, cancel := context.WithTimeout(k.ctx, askTime)
	defer cancel()
	own := (*k.secrets.Load())[0]
	kept, err := k.store.Secret(ctx, secretName, own)
	switch {
	case err != nil, bytes.Equal(kept, own):
		return err
	case len(kept) < minSecret:
		return fmt.Errorf("the stored one has %d bytes, and needs %d", len(kept), minSecret)
	case wasUsed:
		k.secrets.Store(&[][]byte{kept, own})
	default:
		k.secrets.Store(&[][]byte{kept})
	}
	return nil
}

// Close stops following the store.
func (k *Keeper) Close() {
	k.stop()
	k.loop.Wait()
}
