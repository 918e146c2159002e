package redisstore_test

import (
	"fmt"
	"log"

	"github.com/botbudget/botbudget/limiter/redisstore"
	"github.com/botbudget/botbudget/middleware"
)

func Example() {
	store, err := redisstore.Open("redis://127.0.0.1:6379/0?prefix=shop:", redisstore.Config{})
	if err != nil {
		log.Print(err) // a fault in the URL; Redis need not be up yet
		return
	}
	defer func() { _ = store.Close() }()

	m, err := middleware.New(middleware.Config{Mode: middleware.Enforce, Store: store})
	if err != nil {
		log.Print(err)
		return
	}
	defer func() { _ = m.Close() }()
	// Wrap the application in m.Handler.
}

func ExampleOpen_malformed() {
	_, err := redisstore.Open("redis://:secret@127.0.0.1/sessions", redisstore.Config{})
	fmt.Println(err)
	// Output: redisstore: URL: the path must be a database number, such as /0
}
