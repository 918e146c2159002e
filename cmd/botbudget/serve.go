package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/connlimit"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/logsink"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/socket"
	"github.com/botbudget/botbudget/internal/clientaddr"
)

// shutdownGrace is a variable for the sake of tests.
var shutdownGrace = 20 * time.Second

// listen opens the address that a flag gave.
func listen(flag, addr string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(addr); err != nil {
		return nil, wrongCall{fmt.Errorf("%s %q: use a host and port, such as :8080 or 127.0.0.1:8080", flag, addr)}
	}
	return net.Listen("tcp", addr)
}

// A socketMode is a socket's permissions, written as for chmod.
type socketMode fs.FileMode

const adminSocketMode = 0o600

func (m *socketMode) UnmarshalText(text []byte) error {
	bits, err := strconv.ParseUint(string(text), 8, 9)
	if err != nil {
		return fmt.Errorf("%.20q: use octal permissions, such as 660 or 666", text)
	}
	*m = socketMode(bits)
	return nil
}

// listenAnywhere is listen, for a flag that may also name a Unix socket.
func listenAnywhere(flag, addr string, mode fs.FileMode) (net.Listener, error) {
	switch path, err := socket.Path(addr); {
	case err != nil:
		return nil, wrongCall{fmt.Errorf("%s %q: %w", flag, addr, err)}
	case path != "":
		return socket.Listen(path, mode)
	case strings.HasPrefix(addr, "/"):
		return nil, wrongCall{fmt.Errorf("%s %q: write a socket as unix:%[2]s", flag, addr)}
	}
	return listen(flag, addr)
}

// A heldSignal keeps one signal until there is something to do about it.
type heldSignal chan os.Signal

// hold catches the signals until release is called.
func hold(signals ...os.Signal) heldSignal {
	caught := make(heldSignal, 1)
	signal.Notify(caught, signals...)
	return caught
}

func (h heldSignal) release() { signal.Stop(h) }

// each calls do for the signal that is held and for each later one, until stop is called.
func (h heldSignal) each(do func()) (stop func()) {
	stopped, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-h:
				do()
			case <-stopped:
				return
			}
		}
	}()
	return func() {
		close(stopped)
		<-done
	}
}

// untilSignalled returns a context that ends at SIGINT or SIGTERM. A second
// signal ends the process at once.
func untilSignalled(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// A site is what is served at one address.
type site struct {
	listener net.Listener
	handler  http.Handler
	maxConns int
	// proxies, if set, returns the peers that stand for many callers.
	proxies func() *clientaddr.Finder
	// tls is nil for plain HTTP.
	tls *tls.Config
}

// serve answers until ctx ends, then gives requests in flight time to finish.
// A handler whose uploads or streams may take any time sets its own deadlines.
func serve(ctx context.Context, s site, log *slog.Logger) error {
	handlers := newRunning(ctx, s.handler)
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
	bounded := connlimit.Listen(s.listener, connlimit.Config{Max: s.maxConns, Proxies: s.proxies, Log: logsink.Paced(log)})
	bounded.Watch(server)
	var listener net.Listener = bounded
	if s.tls != nil {
		listener = tls.NewListener(listener, s.tls)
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
