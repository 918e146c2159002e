package service

import (
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"strings"

	"github.com/botbudget/botbudget/internal/socket"
)

const (
	adminSocketMode = 0o600
	// caddySocket is how Caddy's own addresses of sockets begin.
	caddySocket = "unix/"
)

// ListenTCP opens the host and port that the named setting gave.
func ListenTCP(setting, addr string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(addr); err != nil {
		return nil, SettingError{fmt.Errorf("%s %q: use a host and port, such as :8080 or 127.0.0.1:8080", setting, addr)}
	}
	return net.Listen("tcp", addr)
}

// Listen is [ListenTCP], for a setting that may also name a Unix socket.
func Listen(setting, addr string, mode fs.FileMode) (net.Listener, error) {
	switch path, err := socket.Path(addr); {
	case err != nil:
		return nil, SettingError{fmt.Errorf("%s %q: %w", setting, addr, err)}
	case path != "":
		return socket.Listen(path, mode)
	case strings.HasPrefix(addr, "/"), strings.HasPrefix(addr, caddySocket):
		return nil, SettingError{fmt.Errorf("%s %q: write a socket as unix:%s", setting, addr, strings.TrimPrefix(addr, caddySocket))}
	}
	return ListenTCP(setting, addr)
}

// ListenAdmin is [Listen] for an admin address, which it logs.
func ListenAdmin(setting, addr string, log *slog.Logger) (net.Listener, error) {
	listener, err := Listen(setting, addr, adminSocketMode)
	if err != nil {
		return nil, err
	}
	log.Info("botbudget: serving metrics and status", "admin", listener.Addr().String())
	return listener, nil
}
