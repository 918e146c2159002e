// Command redis runs two replicas of a service that share one budget, and calls
// them in turn until both refuse. It needs a Redis or Valkey server:
//
//	redis-server --bind 127.0.0.1 --save "" &
//	go run ./examples/redis
package main

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter/redisstore"
	"github.com/botbudget/botbudget/middleware"
)

func main() {
	url := cmp.Or(os.Getenv("BOTBUDGET_REDIS"), "redis://127.0.0.1:6379?prefix=example:")
	if err := run(url, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(redisURL string, out io.Writer) error {
	var replicas [2]string
	for i := range replicas {
		url, stop, err := startReplica(redisURL)
		if err != nil {
			return err
		}
		defer stop()
		replicas[i] = url
	}
	for i := range 6 {
		res, err := http.Get(replicas[i%2])
		if err != nil {
			return err
		}
		res.Body.Close()
		left := cmp.Or(res.Header.Get("RateLimit"), "(Redis is away, so this replica counts alone)")
		fmt.Fprintf(out, "replica %d: %d %s\n", i%2+1, res.StatusCode, left)
	}
	return nil
}

// startReplica does what each process of a real service would do.
func startReplica(redisURL string) (url string, stop func(), err error) {
	store, err := redisstore.Open(redisURL, redisstore.Config{})
	if err != nil {
		return "", nil, err
	}
	budget, err := middleware.New(middleware.Config{
		Mode:         middleware.Enforce,
		Origins:      []string{"https://api.example.com"},
		Store:        store,
		StoreTimeout: 2 * time.Second, // in production, keep the default of 50ms
		Tiers: map[identity.Tier]middleware.Tier{
			identity.TierAnonymous: {Limits: []middleware.Limit{{Name: "minute", Quota: 4, Window: time.Minute}}},
		},
	})
	if err != nil {
		store.Close()
		return "", nil, err
	}
	server := httptest.NewServer(budget.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "hello")
	})))
	return server.URL, func() {
		server.Close()
		budget.Close()
		store.Close()
	}, nil
}
