// Command crawler is a bounded worker on package client. It collects items from
// a loopback site that it starts itself, spends its calls on the strategies
// that yield most, and says why the run ended.
//
//	go run ./examples/crawler              # completed
//	go run ./examples/crawler -pages 5     # frontier exhausted
//	go run ./examples/crawler -time 200ms  # out of time
//	go run ./examples/crawler -challenge   # challenged
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"net/url"
	"os"
	"time"

	"github.com/botbudget/botbudget/client"
)

type options struct {
	goal, pages int
	limit       time.Duration
	rate        float64
	challenge   bool
}

func main() {
	var o options
	flag.IntVar(&o.goal, "items", 800, "how many items to collect")
	flag.DurationVar(&o.limit, "time", 30*time.Second, "how long the run may take")
	flag.Float64Var(&o.rate, "rate", 1000, "the most requests a second")
	flag.IntVar(&o.pages, "pages", 500, "pages in each section of the site")
	flag.BoolVar(&o.challenge, "challenge", false, "make the site challenge every request")
	flag.Parse()
	if err := run(context.Background(), o, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, o options, out io.Writer) error {
	transport, err := client.New(client.Config{UserAgent: "ExampleCrawler/1.0 (+https://example.com/bot)", MaxRate: o.rate})
	if err != nil {
		return err
	}
	server := httptest.NewServer(newSite(o.pages, o.challenge))
	defer server.Close()
	site, err := url.Parse(server.URL)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, o.limit)
	defer cancel()

	c := newCrawl(transport, site)
	why := c.run(ctx, o.goal)

	report := fmt.Sprintf("%s: %d items, %d failed calls\n", why, len(c.items), c.failures)
	for _, s := range c.strategies {
		report += fmt.Sprintf("%-8s %4d calls %5d items\n", s.name, s.calls, s.items)
	}
	_, err = fmt.Fprintf(out, "%s%+v\n", report, transport.Counts())
	return err
}
