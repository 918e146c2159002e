package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/botbudget/botbudget/internal/proxy"
	"github.com/botbudget/botbudget/limiter/redisstore"
	"github.com/botbudget/botbudget/middleware/configfile"
)

const shutdownGrace = 20 * time.Second

type proxyCommand struct {
	Config   string `required:"" placeholder:"FILE" help:"The policy, in YAML."`
	Listen   string `required:"" placeholder:"ADDR" help:"Where to listen, such as :8080. Port 0 picks a free one."`
	Upstream string `required:"" placeholder:"URL" help:"The server to forward to, such as http://127.0.0.1:3000."`
	Redis    string `env:"BOTBUDGET_REDIS" placeholder:"URL" help:"Share budgets in Redis or Valkey, such as redis://127.0.0.1:6379. Give a URL with a password in the variable."`
}

func (c *proxyCommand) Run(ctx context.Context, std streams) error {
	if _, _, err := net.SplitHostPort(c.Listen); err != nil {
		return wrongCall{fmt.Errorf("--listen %q: use a host and port, such as :8080 or 127.0.0.1:8080", c.Listen)}
	}
	cfg, err := configfile.Load(c.Config)
	if err != nil {
		return wrongCall{err}
	}
	log := slog.New(slog.NewTextHandler(std.err, nil))
	cfg.Logger = log
	storeKind := "memory"
	if c.Redis != "" {
		store, err := redisstore.Open(c.Redis, redisstore.Config{Logger: log})
		if err != nil {
			return wrongCall{fmt.Errorf("--redis or BOTBUDGET_REDIS: %w", err)}
		}
		defer store.Close()
		cfg.Store, storeKind = store, "redis"
	}
	handler, err := proxy.New(cfg, c.Upstream)
	if err != nil {
		return wrongCall{err}
	}
	defer handler.Close()

	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return err
	}
	log.Info("botbudget: listening", "addr", listener.Addr().String(), "upstream", c.Upstream, "mode", cfg.Mode, "store", storeKind)
	return serve(ctx, listener, handler, log)
}

// serve answers until ctx ends, then gives requests in flight time to finish.
// Bodies have no deadline, because uploads and streams may take any time.
func serve(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		log.Warn("botbudget: stopping with requests still in flight", "waited", shutdownGrace)
	}
	return nil
}
