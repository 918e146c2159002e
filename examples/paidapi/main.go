// Command paidapi meters an API by plan and by team. docs/paid-api.md explains it.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/botbudget/botbudget/limiter/filestore"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/configfile"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "address to listen on")
	policy := flag.String("policy", "examples/paidapi/policy.yaml", "policy file")
	state := flag.String("state", filepath.Join(os.TempDir(), "paidapi.db"), "file that keeps the quotas")
	flag.Parse()
	if err := run(*listen, *policy, *state); err != nil {
		log.Fatal(err)
	}
}

func run(listen, policy, state string) error {
	cfg, err := configfile.Load(policy)
	if err != nil {
		return err
	}
	store, err := filestore.Open(state)
	if err != nil {
		return err
	}
	defer store.Close()
	cfg.Store, cfg.Account, cfg.Notify = store, newCustomers().account, warn
	budget, err := middleware.New(cfg)
	if err != nil {
		return err
	}
	defer budget.Close()

	log.Printf("try: curl -H 'X-Api-Key: demo-ann' http://%s/usage", listen)
	server := &http.Server{Addr: listen, Handler: routes(budget), ReadHeaderTimeout: 10 * time.Second}
	stopped, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err := <-failed:
		return err
	case <-stopped.Done():
		return server.Shutdown(context.Background()) // the deferred calls then save the last second
	}
}
