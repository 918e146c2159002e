package logsink

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const pace = 10 * time.Second

// Paced returns a logger for a fault that may come with every request. It writes
// one line in ten seconds at most, which says how many it skipped since the last.
func Paced(log *slog.Logger) *slog.Logger {
	return slog.New(pacedHandler{log.Handler(), rate.NewLimiter(rate.Every(pace), 1), new(atomic.Int64)})
}

type pacedHandler struct {
	slog.Handler
	lines   *rate.Limiter
	skipped *atomic.Int64
}

func (h pacedHandler) Handle(ctx context.Context, r slog.Record) error {
	if !h.lines.AllowN(r.Time, 1) {
		h.skipped.Add(1)
		return nil
	}
	if n := h.skipped.Swap(0); n > 0 {
		r = r.Clone()
		r.AddAttrs(slog.Int64("skipped", n))
	}
	return h.Handler.Handle(ctx, r)
}

func (h pacedHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return pacedHandler{h.Handler.WithAttrs(attrs), h.lines, h.skipped}
}

func (h pacedHandler) WithGroup(name string) slog.Handler {
	return pacedHandler{h.Handler.WithGroup(name), h.lines, h.skipped}
}
