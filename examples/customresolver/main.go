// Command customresolver gives the holders of partner keys a tier of their own.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "address to listen on")
	flag.Parse()
	log.Fatal(run(*listen))
}

func run(listen string) error {
	budget, err := middleware.New(config("http://" + listen))
	if err != nil {
		return err
	}
	defer budget.Close()

	log.Printf("try: curl -i -H 'Partner-Key: example-key' http://%s/hello", listen)
	server := &http.Server{Addr: listen, Handler: routes(budget), ReadHeaderTimeout: 10 * time.Second}
	return server.ListenAndServe()
}

func config(origin string) middleware.Config {
	return middleware.Config{
		Mode:    middleware.Enforce,
		Origins: []string{origin},
		Resolvers: []middleware.Resolver{
			{Name: "partner", Resolver: partners{digest("example-key"): "acme"}},
		},
		Tiers: map[identity.Tier]middleware.Tier{
			tierPartner: {Limits: []middleware.Limit{{Name: "minute", Quota: 6000, Window: time.Minute}}},
		},
	}
}

func routes(budget *middleware.Middleware) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /hello", hello)
	return budget.Handler(mux)
}

func hello(w http.ResponseWriter, r *http.Request) {
	id, _ := identity.FromContext(r.Context())
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintf(w, "hello, %s in tier %s\n", id.Caller, id.Tier)
}
