package redisstore_test

import (
	"fmt"
	"log"

	"github.com/botbudget/botbudget/limiter/redisstore"
)

func Example() {
	store, err := redisstore.Open("redis://127.0.0.1:6379/0?prefix=shop:", redisstore.Config{})
	if err != nil {
		log.Print(err) // a fault in the URL; Redis need not be up yet
		return
	}
	defer func() { _ = store.Close() }()

	// Set middleware.Config.Store to it, and close the middleware before the store.
}

func ExampleOpen_malformed() {
	_, err := redisstore.Open("redis://:secret@127.0.0.1/sessions", redisstore.Config{})
	fmt.Println(err)
	// Output: redisstore: URL: the path must be a database number, such as /0
}
