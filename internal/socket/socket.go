// Package socket reads the addresses of Unix sockets, and listens on them.
package socket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"
	"time"
)

// maxPath leaves room for the NUL that ends a path.
const maxPath = len(syscall.RawSockaddrUnix{}.Path) - 1

// Path returns the file that unix:PATH or unix:///PATH names, or "" for any other
// kind of address.
func Path(addr string) (string, error) {
	path, ok := strings.CutPrefix(addr, "unix:")
	switch path = strings.TrimPrefix(path, "//"); {
	case !ok:
		return "", nil
	case path == "" || path[0] == '@': // an abstract socket has no permissions
		return "", errors.New("name the socket's file, as in unix:/run/botbudget/http.sock")
	case len(path) > maxPath:
		return "", fmt.Errorf("a socket's path has at most %d bytes", maxPath)
	}
	return path, nil
}

// Dialer returns a DialContext that reaches path, whatever address it is given.
func Dialer(d *net.Dialer, path string) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, _, _ string) (net.Conn, error) { return d.DialContext(ctx, "unix", path) }
}

// Listen makes a socket with the given permissions, which Close removes. It takes
// the place of one that a dead process left, and of nothing else.
func Listen(path string, mode fs.FileMode) (net.Listener, error) {
	if err := removeStale(path); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, mode); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func removeStale(path string) error {
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return fmt.Errorf("%s exists and is not a socket", path)
	}
	switch conn, err := net.DialTimeout("unix", path, time.Second); {
	case errors.Is(err, syscall.ECONNREFUSED):
		return os.Remove(path)
	case err != nil:
		return fmt.Errorf("%s may be in use: %w", path, err)
	default:
		return errors.Join(fmt.Errorf("another process listens on %s", path), conn.Close())
	}
}
