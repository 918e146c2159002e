package caddybudget

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap/exp/zapslog"
)

var (
	// caddyLog is the log of the config in force, if that has a policy.
	caddyLog atomic.Pointer[slog.Logger]
	// logger writes there. An engine outlives the config that started it, whose logs then close.
	logger = slog.New(relay(currentHandler))
)

func currentHandler() slog.Handler {
	if log := caddyLog.Load(); log != nil {
		return log.Handler()
	}
	return zapslog.NewHandler(caddy.Log().Core(), zapslog.WithName(name))
}

// A relay is a handler that finds the real one for each record.
type relay func() slog.Handler

func (to relay) Enabled(ctx context.Context, level slog.Level) bool { return to().Enabled(ctx, level) }

func (to relay) Handle(ctx context.Context, r slog.Record) error { return to().Handle(ctx, r) }

func (to relay) WithAttrs(attrs []slog.Attr) slog.Handler {
	return relay(func() slog.Handler { return to().WithAttrs(attrs) })
}

func (to relay) WithGroup(group string) slog.Handler {
	return relay(func() slog.Handler { return to().WithGroup(group) })
}
