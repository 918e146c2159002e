package main

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// reportMemory prints the live heap of the whole middleware as callers arrive,
// up to and past the default cap. The clock stands still, so none is forgotten
// for having refilled.
func reportMemory(out io.Writer) error {
	cfg, now := threeWindows(identity.TierAnonymous, 20), time.Now()
	cfg.Now = func() time.Time { return now }
	m, err := middleware.New(cfg)
	if err != nil {
		return err
	}
	defer m.Close()
	handler, w, r := m.Handler(ok), &sink{header: http.Header{}}, browserRequest()
	before, sent := liveHeap(), 0
	fmt.Fprintln(out)
	for _, callers := range []int{100_000, 1_000_000, 3_000_000} {
		for ; sent < callers; sent++ {
			r.RemoteAddr = address(sent)
			w.serve(handler, r)
		}
		held := liveHeap() - before
		fmt.Fprintf(out, "memory after %7d callers: %5.1f MB, %5.1f bytes a caller\n", callers, held/1e6, held/float64(callers))
	}
	runtime.KeepAlive(handler)
	return nil
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
