// Command customstore runs the middleware on a limiter.Store of its own. It
// sends anonymous requests over loopback until one is refused, and exits.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware"
)

func main() {
	if err := run(os.Stdout, newTableStore()); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, store limiter.Store) error {
	small := middleware.Tier{Limits: []middleware.Limit{{Name: "minute", Quota: 20, Window: time.Minute}}}
	m, err := middleware.New(middleware.Config{
		Mode:  middleware.Enforce,
		Store: store,
		Tiers: map[identity.Tier]middleware.Tier{identity.TierAnonymous: small},
	})
	if err != nil {
		return err
	}
	defer m.Close()
	server := httptest.NewServer(m.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "hello")
	})))
	defer server.Close()

	for n := 1; n <= 100; n++ {
		resp, err := server.Client().Get(server.URL)
		if err != nil {
			return err
		}
		resp.Body.Close()
		fmt.Fprintf(out, "%2d  %s  RateLimit: %s\n", n, resp.Status, resp.Header.Get("RateLimit"))
		if resp.StatusCode == http.StatusTooManyRequests {
			return nil
		}
	}
	return errors.New("no request was refused")
}
