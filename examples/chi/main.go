// Command chi puts a chi router under the default budgets.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "address to listen on")
	flag.Parse()
	log.Fatal(run(*listen))
}

func run(listen string) error {
	budget, err := middleware.New(middleware.Config{
		Mode:    middleware.Enforce,
		Origins: []string{"http://" + listen}, // in production, the public origin
	})
	if err != nil {
		return err
	}
	defer budget.Close()

	log.Printf("try: curl -i http://%s/hello", listen)
	server := &http.Server{Addr: listen, Handler: routes(budget), ReadHeaderTimeout: 10 * time.Second}
	return server.ListenAndServe()
}

func routes(budget *middleware.Middleware) http.Handler {
	router := chi.NewRouter()
	router.Use(budget.Handler)
	router.Get("/hello", hello)
	return router
}

func hello(w http.ResponseWriter, r *http.Request) {
	id, _ := identity.FromContext(r.Context())
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintf(w, "hello, %s in tier %s\n", id.Caller, id.Tier)
}
