package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/go-chi/httprate"
	"github.com/sethvargo/go-limiter/httplimit"
	"github.com/sethvargo/go-limiter/memorystore"
	"github.com/throttled/throttled/v2"
	"github.com/throttled/throttled/v2/store/memstore"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// A load is a quota, and the status that callers get under it.
type load struct {
	quota  int
	status int
}

var (
	admitAll  = load{100_000_000, http.StatusOK}
	refuseAll = load{1, http.StatusTooManyRequests}
)

// limiters sets botbudget's three windows against each peer's one, and against
// three httprates. Every side is keyed by the peer address and sends its usual
// header fields.
func limiters(callers int, l load) func() ([]side, func(), error) {
	return func() ([]side, func(), error) {
		addresses := make([]string, callers)
		for i := range addresses {
			addresses[i] = address(i)
		}
		const window = time.Hour

		ours, err1 := middleware.New(threeWindows(identity.TierAnonymous, int64(l.quota)))
		buckets, err2 := memorystore.New(&memorystore.Config{Tokens: uint64(l.quota), Interval: window})
		goLimiter, err3 := httplimit.NewMiddleware(buckets, httplimit.IPKeyFunc())
		cells, err4 := memstore.NewCtx(0)
		gcra, err5 := throttled.NewGCRARateLimiterCtx(cells, throttled.RateQuota{MaxRate: throttled.PerHour(l.quota), MaxBurst: l.quota - 1})
		if err := errors.Join(err1, err2, err3, err4, err5); err != nil {
			return nil, nil, err
		}
		// Its default of ten tries fails requests when two cores share a caller.
		gcra.SetMaxCASAttemptsLimit(1 << 20)
		byAddress := throttled.HTTPRateLimiterCtx{RateLimiter: gcra, VaryBy: &throttled.VaryBy{RemoteAddr: true}}

		return []side{
				httpSide("botbudget", ours.Handler(ok), addresses, l.status),
				httpSide("httprate", httprate.LimitBy(l.quota, window, peerAddress)(ok), addresses, l.status),
				httpSide("3 httprates", threeHTTPRates(l.quota), addresses, l.status),
				httpSide("go-limiter", goLimiter.Handle(ok), addresses, l.status),
				httpSide("throttled", byAddress.RateLimit(ok), addresses, l.status),
			}, func() {
				_ = ours.Close()
				_ = buckets.Close(context.Background())
			}, nil
	}
}

// threeHTTPRates stacks the windows of [threeWindows], the minute outermost.
func threeHTTPRates(quota int) http.Handler {
	minute := httprate.LimitBy(quota, time.Minute, peerAddress)
	hour := httprate.LimitBy(quota, time.Hour, peerAddress)
	day := httprate.LimitBy(quota, 24*time.Hour, peerAddress)
	return minute(hour(day(ok)))
}

func peerAddress(r *http.Request) (string, error) {
	host, _, err := net.SplitHostPort(r.RemoteAddr)
	return httprate.CanonicalizeIP(host), err
}
