package connlimit

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

// dialPatience is how long a dial waits for room.
const dialPatience = 10 * time.Second

var errNoRoom = errors.New("connections to the upstream are at their bound; raise the limit on open files for more")

// A Dial makes a connection, as net.Dialer.DialContext does.
type Dial = func(ctx context.Context, network, addr string) (net.Conn, error)

// Dialer returns a Dial that has at most bound connections open. At the bound it calls
// closeIdle, and waits.
func Dialer(dial Dial, bound int, closeIdle func()) Dial {
	places := make(chan struct{}, max(bound, 1))
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		if err := takePlace(ctx, places, closeIdle); err != nil {
			return nil, err
		}
		leave := sync.OnceFunc(func() { <-places })
		conn, err := dial(ctx, network, addr)
		if err != nil {
			leave()
			return nil, err
		}
		return &closingConn{conn, leave}, nil
	}
}

func takePlace(ctx context.Context, places chan<- struct{}, closeIdle func()) error {
	select {
	case places <- struct{}{}:
		return nil
	default:
	}
	closeIdle()
	select {
	case places <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(dialPatience):
		return errNoRoom
	}
}
