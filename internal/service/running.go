package service

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/botbudget/botbudget/internal/linger"
)

// SettleGrace is how long requests that were cut short have to settle what they cost.
const SettleGrace = 3 * time.Second

// running is a handler whose requests can be ended and waited for. A server's Close waits for
// none, so the store would close before a long stream had been charged.
type running struct {
	handler http.Handler
	// ctx is for the requests.
	ctx    context.Context
	cancel context.CancelFunc
	// serving is read-locked by each request.
	serving sync.RWMutex
}

func newRunning(parent context.Context, handler http.Handler) *running {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	return &running{handler: handler, ctx: linger.Until(ctx, ctx.Done()), cancel: cancel}
}

func (h *running) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.serving.RLock()
	defer h.serving.RUnlock()
	h.handler.ServeHTTP(w, r)
}

func (h *running) stop() {
	h.cancel()
	ended := make(chan struct{})
	go func() {
		h.serving.Lock()
		defer h.serving.Unlock()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(SettleGrace):
	}
}
