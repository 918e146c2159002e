package service

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/botbudget/botbudget/internal/clientaddr"
	"github.com/botbudget/botbudget/internal/connlimit"
	"github.com/botbudget/botbudget/internal/logsink"
)

// ShutdownGrace is the usual Site.Grace.
const ShutdownGrace = 20 * time.Second

// A Site is what is served at one address.
type Site struct {
	Listener net.Listener
	Handler  http.Handler
	MaxConns int
	// Proxies, if set, returns the peers that stand for many callers.
	Proxies func() *clientaddr.Finder
	// TLS is nil for plain HTTP.
	TLS *tls.Config
	// Grace is how long requests in flight have to finish.
	Grace time.Duration
}

// Serve answers until ctx ends, then gives requests in flight time to finish.
// A handler whose uploads or streams may take any time sets its own deadlines.
func Serve(ctx context.Context, s Site, log *slog.Logger) error {
	handlers := newRunning(ctx, s.Handler)
	defer handlers.stop() // after the server's Close
	server := &http.Server{
		Handler:           handlers,
		BaseContext:       func(net.Listener) context.Context { return handlers.ctx },
		Protocols:         new(http.Protocols),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(logsink.Paced(log).Handler(), slog.LevelWarn),

		DisableGeneralOptionsHandler: true, // "OPTIONS *" is the upstream's to answer
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true) // for gRPC
	bounded := connlimit.Listen(s.Listener, connlimit.Config{Max: s.MaxConns, Proxies: s.Proxies, Log: logsink.Paced(log)})
	bounded.Watch(server)
	var listener net.Listener = bounded
	if s.TLS != nil {
		listener = tls.NewListener(listener, s.TLS)
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Grace)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		log.Warn("botbudget: stopping with requests still in flight", "waited", s.Grace)
	}
	return nil
}

// ServeAdmin serves an admin address until ctx ends, and logs a failure.
func ServeAdmin(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) {
	pages := Site{Listener: listener, Handler: handler, MaxConns: connlimit.OfProcess().Admin, Grace: ShutdownGrace}
	if err := Serve(ctx, pages, log); err != nil && ctx.Err() == nil {
		log.Error("botbudget: the admin server stopped", "error", err)
	}
}
