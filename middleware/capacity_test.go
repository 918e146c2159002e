package middleware_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

func withSlots(n int, cfg middleware.Config) middleware.Config {
	cfg.Capacity = middleware.Capacity{InFlight: n}
	return cfg
}

// load returns the slots in use and the requests that wait.
func (g *rig) load() (sum [2]int) {
	for _, p := range g.m.Load().Priorities {
		sum[0], sum[1] = sum[0]+p.InUse, sum[1]+p.Waiting
	}
	return sum
}

func TestASlotIsHeldWhileTheHandlerWorksHoweverItEnds(t *testing.T) {
	var g *rig
	held := make(chan int, 1)
	g = newRig(t, withSlots(1, middleware.Config{Tiers: tiers{identity.TierAnonymous: {InFlight: 1}}}), func(w http.ResponseWriter, r *http.Request) {
		defer func() { held <- g.load()[0] }()
		switch r.URL.Path {
		case "/panic":
			panic(http.ErrAbortHandler)
		case "/hints":
			w.WriteHeader(http.StatusEarlyHints)
		case "/early":
			_ = http.NewResponseController(w).Flush()
		case "/stream":
			w.Header().Set("Content-Type", "application/grpc")
			_ = http.NewResponseController(w).Flush()
		case "/hijack":
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_ = conn.Close()
			}
		}
	})
	ended := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() { ended <- struct{}{} }()
		g.handler.ServeHTTP(w, r)
	}))
	defer server.Close()
	for path, want := range map[string]int{"/panic": 1, "/hints": 1, "/early": 1, "/stream": 0, "/hijack": 0} {
		go func() {
			if resp, err := server.Client().Post(server.URL+path, "", nil); err == nil {
				_ = resp.Body.Close()
			}
		}()
		<-ended
		require.Len(t, held, 1, path)
		require.Equal(t, want, <-held, path)
		require.Zero(t, g.load(), path)
	}
}

func TestShedIsNeitherChargedNorAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRig(t, withSlots(1, perMinute(1)), nil)
		holder, began := g.m.Admit(request("GET", "/", "192.0.2.1")), time.Now()
		shed := g.get("/", client)
		require.Equal(t, time.Second, time.Since(began))
		require.Equal(t, http.StatusServiceUnavailable, shed.Code)
		require.Equal(t, middleware.ReasonOverCapacity, shed.Reason)
		require.False(t, shed.Failed)
		require.Equal(t, http.StatusOK, g.get("/robots.txt", client).Code, "exempt takes no slot")
		holder.Done(middleware.Answer{})
		holder.Done(middleware.Answer{})
		again := g.get("/", client)
		require.Equal(t, http.StatusOK, again.Code)
		require.Empty(t, again.Retry)
		require.Equal(t, http.StatusTooManyRequests, g.get("/", client).Code)
		require.Zero(t, g.load())
	})
}

func TestLeavingTheQueueAndReloadingLeakNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRig(t, withSlots(1, middleware.Config{}), nil)
		holder := g.m.Admit(request("GET", "/", "192.0.2.1"))
		ctx, leave := context.WithCancel(t.Context())
		go g.do(request("GET", "/", client).WithContext(ctx))
		go g.get("/", client)
		synctest.Wait()
		require.Equal(t, [2]int{1, 2}, g.load())
		leave()
		synctest.Wait()
		require.Equal(t, [2]int{1, 1}, g.load())
		require.NoError(t, g.m.Reload(withSlots(0, g.cfg)))
		synctest.Wait()
		require.Equal(t, middleware.OutcomeAllowed, g.last().Outcome)
		holder.Done(middleware.Answer{})
		require.Zero(t, g.load())
	})
}

func TestNobodyWaitsInShadowMode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRig(t, withSlots(1, middleware.Config{Mode: middleware.Shadow}), nil)
		defer g.m.Admit(request("GET", "/", "192.0.2.1")).Done(middleware.Answer{})
		began, got := time.Now(), g.get("/", client)
		require.Zero(t, time.Since(began))
		require.Equal(t, http.StatusOK, got.Code)
		require.Equal(t, middleware.ReasonOverCapacity, got.Reason)
	})
}

func TestASpentPassGivesNoPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRig(t, withSlots(8, withPasses(middleware.Config{Tiers: tiers{identity.TierVisitor: {Limits: hourly(1)}}})), nil)
		passes := g.mint("192.0.2.1", "192.0.2.2", client)
		g.do(navigation("/", client, passes[0]))
		g.do(navigation("/", client, passes[1]))
		for i := range 20 {
			g.m.Admit(navigation("/", fmt.Sprint("198.18.0.", i), passes[i%2]))
		}
		require.Equal(t, [2]int{6, 0}, g.load())
		require.Equal(t, http.StatusOK, g.do(navigation("/", client, passes[2])).Code)
	})
}

func TestAMiddlewareInsideItselfTakesOneSlot(t *testing.T) {
	g := newRig(t, withSlots(1, middleware.Config{}), nil)
	g.handler = g.m.Handler(g.handler)
	require.Equal(t, http.StatusOK, g.get("/", client).Code)
	require.Zero(t, g.load())
}

func TestInFlightHoldsMintedPassesAndCountsAssetsApart(t *testing.T) {
	g := newRig(t, withPasses(middleware.Config{Tiers: tiers{identity.TierAnonymous: {InFlight: 2}}}), nil)
	passes := g.mint(slices.Repeat([]string{client}, 15)...)
	for range 2 { // the second round finds nothing left over
		var open []*middleware.Admission
		for _, cookie := range passes {
			open = append(open, g.m.Admit(navigation("/", client, cookie)))
		}
		require.Equal(t, 5*2+2, slices.IndexFunc(open, (*middleware.Admission).Refused), "the ceiling, and then the address's own")
		require.Equal(t, middleware.ReasonTooManyInFlight, g.last().Reason)
		require.Equal(t, http.StatusTooManyRequests, g.last().Status)
		image := navigation("/a.png", client, passes[0])
		image.Header.Set("Accept", "image/*")
		image.Header.Set("Sec-Fetch-Mode", "no-cors")
		require.Equal(t, http.StatusOK, g.do(image).Code)
		for _, a := range open {
			a.Done(middleware.Answer{})
		}
	}
}
