package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter/redisstore"
	"github.com/botbudget/botbudget/middleware"
)

const redisWorkers = 64

// sharedLimiters sets the whole middleware on Redis against a bare call of
// redis_rate with go-redis's default options. Both use one server.
func sharedLimiters() ([]side, func(), error) {
	program, err := exec.LookPath("redis-server")
	if err != nil {
		log.Print("no redis-server on PATH, so Redis is left out")
		return nil, nil, nil
	}
	addr, stop, err := startRedis(program)
	if err != nil {
		return nil, nil, err
	}
	store, err1 := redisstore.Open("redis://"+addr, redisstore.Config{})
	cfg := threeWindows(identity.TierAnonymous, 100_000)
	// A missed deadline would let the local fallback answer, and flatter us.
	cfg.Store, cfg.StoreTimeout = store, 10*time.Second
	m, err2 := middleware.New(cfg)
	if err := errors.Join(err1, err2); err != nil {
		stop()
		return nil, nil, err
	}
	addresses := make([]string, 1000)
	for i := range addresses {
		addresses[i] = address(i)
	}
	handler, client := m.Handler(ok), redis.NewClient(&redis.Options{Addr: addr})
	peer := redis_rate.NewLimiter(client)

	return []side{
			{"botbudget", func() func(int) bool {
				w, r := &sink{header: http.Header{}}, browserRequest()
				return func(i int) bool {
					r.RemoteAddr = addresses[i%len(addresses)]
					return w.serve(handler, r) == http.StatusOK && w.header["Ratelimit"] != nil
				}
			}},
			{"redis_rate", func() func(int) bool {
				return func(i int) bool {
					res, err := peer.Allow(context.Background(), addresses[i%len(addresses)], redis_rate.PerHour(100_000))
					return err == nil && res.Allowed == 1
				}
			}},
		}, func() {
			_ = errors.Join(m.Close(), store.Close(), client.Close())
			stop()
		}, nil
}

func startRedis(program string) (addr string, stop func(), err error) {
	free, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return "", nil, err
	}
	addr = free.Addr().String()
	port := strconv.Itoa(free.Addr().(*net.TCPAddr).Port)
	server := exec.Command(program, "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", os.TempDir())
	if err := errors.Join(free.Close(), server.Start()); err != nil {
		return "", nil, err
	}
	stop = func() { _ = errors.Join(server.Process.Kill(), server.Wait()) }
	for range 500 {
		if conn, err := net.Dial("tcp", addr); err == nil {
			return addr, stop, conn.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	stop()
	return "", nil, fmt.Errorf("redis-server did not listen on %s", addr)
}
