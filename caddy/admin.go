package caddybudget

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/botbudget/botbudget/internal/service"
)

// An adminServer is an admin address, which stays open while a config names it. All but
// ServeHTTP need the process's lock.
type adminServer struct {
	addr     string
	listener net.Listener
	users    int
	handler  atomic.Pointer[http.Handler]
	// stop is nil until it serves.
	stop context.CancelFunc
}

func useAdminServer(addr string) (*adminServer, error) {
	a := process.adminServers[addr]
	if a == nil {
		listener, err := service.ListenAdmin("admin", addr, logger)
		if err != nil {
			return nil, err
		}
		a = &adminServer{addr: addr, listener: listener}
		process.adminServers[addr] = a
	}
	a.users++
	return a, nil
}

// serve has handler answer from now on.
func (a *adminServer) serve(handler http.Handler) {
	a.handler.Store(&handler)
	if a.stop != nil {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	a.stop = stop
	go service.ServeAdmin(ctx, a.listener, a, logger)
}

func (a *adminServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	(*a.handler.Load()).ServeHTTP(w, r)
}

func (a *adminServer) release() {
	a.users--
	if a.users > 0 {
		return
	}
	delete(process.adminServers, a.addr)
	if a.stop != nil {
		a.stop()
	}
	_ = a.listener.Close() // now, since the next config may want the address
}
