package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/botbudget/botbudget/internal/service"
)

// shutdownGrace is a variable for the sake of tests.
var shutdownGrace = service.ShutdownGrace

// A socketMode is a socket's permissions, written as for chmod.
type socketMode fs.FileMode

func (m *socketMode) UnmarshalText(text []byte) error {
	bits, err := strconv.ParseUint(string(text), 8, 9)
	if err != nil {
		return fmt.Errorf("%.20q: use octal permissions, such as 660 or 666", text)
	}
	*m = socketMode(bits)
	return nil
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
