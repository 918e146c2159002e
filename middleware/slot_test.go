package middleware_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware"
)

// A gauge keeps the most requests that a handler has worked on at once.
type gauge struct {
	mu        sync.Mutex
	now, most int
}

func (g *gauge) work(d time.Duration) {
	g.add(1)
	time.Sleep(d)
	g.add(-1)
}

func (g *gauge) add(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now += n
	g.most = max(g.most, g.now)
}

func stranger(i int) string { return fmt.Sprintf("198.18.%d.%d", i/256, i%256) }

func posting(target, addr string, body io.Reader) *http.Request {
	r := httptest.NewRequest(http.MethodPost, target, body)
	r.RemoteAddr = addr + ":1"
	return r
}

func (g *rig) status(r *http.Request) int {
	w := httptest.NewRecorder()
	g.handler.ServeHTTP(w, r)
	return w.Code
}

func TestSlowUploadsHoldNoSlotAndCannotAllStartAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var origin gauge
		g := newRig(t, withSlots(4, middleware.Config{Now: time.Now}), func(_ http.ResponseWriter, r *http.Request) {
			if body, err := io.ReadAll(r.Body); err != nil || r.Method == http.MethodPost && string(body) != "abc" {
				t.Errorf("the body was %q, with the error %v", body, err)
			}
			origin.work(100 * time.Millisecond)
		})
		var all sync.WaitGroup
		end := time.Now().Add(time.Minute)
		for range 40 {
			body, send := io.Pipe()
			all.Go(func() { assert.Equal(t, http.StatusOK, g.status(posting("/upload", client, body))) })
			all.Go(func() {
				for _, part := range []string{"a", "b", "c"} {
					_, _ = io.WriteString(send, part)
					time.Sleep(min(20*time.Second, time.Until(end)))
				}
				time.Sleep(time.Until(end))
				_ = send.Close()
			})
			time.Sleep(100 * time.Millisecond)
		}
		time.Sleep(time.Second)
		assert.Zero(t, g.load())
		assert.Equal(t, http.StatusOK, g.status(request("GET", "/", "192.0.2.1")))
		all.Wait()
		assert.LessOrEqual(t, origin.most, 4)
		assert.Zero(t, g.load())
	})
}

func TestAnUploadThatHoldsAWorkerIsNotStuckBehindThoseWhoWaitForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		worker := make(chan struct{}, 1)
		g := newRig(t, withSlots(1, middleware.Config{Now: time.Now}), func(_ http.ResponseWriter, r *http.Request) {
			worker <- struct{}{}
			_, _ = io.Copy(io.Discard, r.Body)
			<-worker
		})
		var all sync.WaitGroup
		body, send := io.Pipe()
		for _, r := range []*http.Request{posting("/upload", client, body), request("GET", "/", "192.0.2.1")} {
			all.Go(func() { assert.Equal(t, http.StatusOK, g.status(r)) })
			time.Sleep(time.Second)
		}
		require.NoError(t, send.Close())
		all.Wait()
		assert.Zero(t, g.load())
	})
}

func TestWorkAfterTheHeaderHoldsItsSlot(t *testing.T) {
	call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"slow"}}`
	for name, c := range map[string]struct {
		method, path, contentType string
		takes                     time.Duration
		most                      int
	}{
		"an early header":      {"GET", "/page", "text/html", 3 * time.Second, 6},
		"a streamed tool call": {"POST", "/mcp", "text/event-stream", time.Minute, 6},
		"a subscription":       {"GET", "/events", "text/event-stream", time.Second, 20},
		"an idle stream":       {"GET", "/watch", "application/json", time.Minute, 20},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var origin gauge
				cfg := withSlots(8, middleware.Config{Now: time.Now, MCPPaths: []string{"/mcp"}})
				cfg.Capacity.Wait = new(20 * time.Second)
				g := newRig(t, cfg, func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Content-Type", c.contentType)
					_ = http.NewResponseController(w).Flush()
					origin.work(c.takes)
				})
				var all sync.WaitGroup
				for range 20 {
					r := posting(c.path, client, strings.NewReader(call))
					r.Method = c.method
					all.Go(func() { g.status(r) })
				}
				all.Wait()
				assert.Equal(t, c.most, origin.most)
				assert.Zero(t, g.load())
			})
		})
	}
}

type slowCaller struct{ http.ResponseWriter }

func (slowCaller) Write(p []byte) (int, error) {
	time.Sleep(100 * time.Millisecond)
	return len(p), nil
}

func TestASlowDownloadGivesUpItsSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g *rig
		var held []int
		g = newRig(t, withSlots(1, middleware.Config{}), func(w http.ResponseWriter, _ *http.Request) {
			for range 4 {
				_, _ = w.Write(make([]byte, 32<<10))
				held = append(held, g.load()[0])
			}
		})
		g.handler.ServeHTTP(slowCaller{httptest.NewRecorder()}, request("GET", "/file", client))
		assert.Equal(t, []int{1, 1, 0, 0}, held)
	})
}

func TestHousekeepingGetsThroughWhenCallsFillTheSlots(t *testing.T) {
	g := newRig(t, withSlots(2, middleware.Config{MCPPaths: []string{"/mcp"}}), nil)
	for i := range 2 {
		call := g.m.Admit(request("GET", fmt.Sprint("/", i), stranger(i), "User-Agent", []string{"curl/8", "Mozilla/5.0 Firefox/140.0"}[i]))
		require.False(t, call.Refused())
		defer call.Done(middleware.Answer{})
	}
	for _, message := range []string{`"id":1,"method":"ping"`, `"method":"notifications/cancelled"`, `"id":1,"result":{}`} {
		got := g.do(posting("/mcp", stranger(0), strings.NewReader(`{"jsonrpc":"2.0",`+message+`}`)))
		assert.Equal(t, middleware.OutcomeAllowed, got.Outcome, message)
	}
}

func TestTheOperatorIsToldOnceOfEachOverload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events := make(chan middleware.Event, 8)
		g := newRig(t, withSlots(1, middleware.Config{
			Now: time.Now, Routes: []middleware.Route{{Name: "history", Match: []string{"/commit/"}}},
			Notify: func(_ context.Context, e middleware.Event) error {
				text, err := json.Marshal(e)
				var read middleware.Event
				assert.NoError(t, json.Unmarshal(text, &read))
				events <- read
				return err
			},
		}), nil)
		holder := g.m.Admit(request("GET", "/commit/1", client))
		assert.Nil(t, g.m.Load().Overload)
		for i := range 50 {
			g.get("/", stranger(i))
		}
		require.Len(t, events, 1)
		began := <-events
		assert.Equal(t, middleware.EventOverloadBegan, began.Type)
		assert.Equal(t, []string{"history"}, began.Overload.Routes)
		assert.Equal(t, []string{"history"}, g.m.Load().Overload.Routes)

		holder.Done(middleware.Answer{})
		time.Sleep(time.Minute)
		require.Len(t, events, 1)
		ended := <-events
		assert.Equal(t, middleware.EventOverloadEnded, ended.Type)
		assert.Equal(t, began.Overload.Began, ended.Overload.Began)
		assert.EqualValues(t, 50, ended.Overload.Shed)
		assert.Nil(t, g.m.Load().Overload)
		for _, line := range []string{"the service is full", "no longer full"} {
			assert.Equal(t, 1, strings.Count(g.log.String(), line))
		}
	})
}
