package client_test

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/botbudget/botbudget/client"
)

func Example() {
	transport, err := client.New(client.Config{UserAgent: "ExampleBot/1.0 (+https://example.com/bot)"})
	if err != nil {
		log.Fatal(err)
	}
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "120")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer busy.Close()

	resp, err := (&http.Client{Transport: transport, Timeout: 30 * time.Second}).Get(busy.URL)
	if stop, ok := errors.AsType[*client.Error](err); ok {
		fmt.Println(stop.Reason, stop.Wait.Round(time.Minute))
	} else if err == nil {
		defer resp.Body.Close()
	}
	fmt.Println(transport.Counts().Throttled, "throttled")
	// Output:
	// wait-exceeds-deadline 2m0s
	// 1 throttled
}
