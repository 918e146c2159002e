// Command signup guards the form by which an open API hands out keys.
//
//   - The form and the JSON endpoint draw on one budget per client address.
//   - Mail is capped for each mailbox and for the whole service.
//   - A mailbox gets one key, however its address is spelled.
//   - A hidden field traps programs that fill in every input.
//   - Only a button's POST verifies, so a link scanner verifies nobody.
//
// Mail is printed instead of sent, and everything is kept in memory.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"time"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "address to listen on")
	flag.Parse()
	log.Fatal(run(*listen))
}

func run(listen string) error {
	origin := "http://" + listen // in production, the public origin
	s, err := newService(origin, printMailer{})
	if err != nil {
		return err
	}
	defer s.close()

	log.Printf(`open %s/ or try: curl -i --json '{"email":"name@example.com"}' %[1]s/v1/keys`, origin)
	server := &http.Server{
		Addr:           listen,
		Handler:        s.routes(),
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   10 * time.Second,
		MaxHeaderBytes: 16 << 10,
	}
	return server.ListenAndServe()
}

type printMailer struct{}

func (printMailer) Send(_ context.Context, to, body string) error {
	log.Printf("mail to %s: %s", to, body)
	return nil
}
