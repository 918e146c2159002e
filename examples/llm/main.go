// Command llm stands in front of a model server, such as Ollama or vLLM, and gives each
// caller 60,000 tokens in ten minutes.
package main

import (
	"flag"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"github.com/botbudget/botbudget/middleware"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "address to listen on")
	model := flag.String("model", "127.0.0.1:11434", "address of the model server")
	flag.Parse()
	budget, err := middleware.New(config())
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("forwarding http://%s to http://%s", *listen, *model)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: *model})
	server := &http.Server{Addr: *listen, Handler: budget.Handler(proxy), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

func config() middleware.Config {
	return middleware.Config{
		Mode: middleware.Enforce,
		Routes: []middleware.Route{{
			Name: "models", Match: []string{"POST /"}, LLM: true,
			Limits: []middleware.Limit{
				{Name: "calls", Quota: 60, Window: time.Minute},
				{Name: "tokens", Quota: 60_000, Window: 10 * time.Minute, Unit: middleware.UnitTokens},
			},
		}},
		Observe: func(_ *http.Request, d middleware.Decision) {
			log.Printf("%s %s: %d tokens", d.Identity.Caller, d.Outcome, d.Tokens)
		},
	}
}
