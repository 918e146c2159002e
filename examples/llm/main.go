// Command llm serves a toy language model through OpenAI's and Anthropic's chat
// APIs, and budgets its callers in tokens. A call reserves an estimate, and is
// settled at the usage that its answer reports.
package main

import (
	"flag"
	"log"
	"net/http"
	"time"

	"github.com/botbudget/botbudget/middleware"
)

const (
	openAIPath    = "/v1/chat/completions"
	anthropicPath = "/v1/messages"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "address to listen on")
	flag.Parse()
	log.Fatal(run(*listen))
}

func run(listen string) error {
	cfg := config("http://" + listen) // in production, the public origin
	cfg.Observe = func(_ *http.Request, d middleware.Decision) {
		log.Printf("%s %s: estimated %d, charged %d", d.Identity.Caller, d.Outcome, d.Estimate, d.Cost)
	}
	budget, err := middleware.New(cfg)
	if err != nil {
		return err
	}
	defer budget.Close()

	log.Printf(`try: curl -i http://%s%s -d '{"messages":[{"role":"user","content":"hello there"}]}'`, listen, openAIPath)
	// The estimate reads the body before any limit applies, so reading has a deadline.
	server := &http.Server{Addr: listen, Handler: routes(budget), ReadTimeout: 10 * time.Second}
	return server.ListenAndServe()
}

func config(origin string) middleware.Config {
	const window = 10 * time.Minute
	return middleware.Config{
		Mode:    middleware.Enforce,
		Origins: []string{origin},
		Routes: []middleware.Route{{
			Name:     "chat",
			Match:    []string{"POST " + openAIPath, "POST " + anthropicPath},
			Estimate: estimate,
			Limits: []middleware.Limit{
				{Name: "requests", Quota: 60, Window: time.Minute, Unit: middleware.UnitRequests},
				{Name: "tokens", Quota: 60_000, Window: window},
				// Here the default domain limits would count only requests, and
				// a swarm of self-made signers could multiply its tokens.
				{Name: "domain-requests", Quota: 600, Window: time.Minute, Per: middleware.PerDomain, Unit: middleware.UnitRequests},
				{Name: "domain-tokens", Quota: 240_000, Window: window, Per: middleware.PerDomain},
			},
		}},
	}
}

func routes(budget *middleware.Middleware) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+openAIPath, serveOpenAI)
	mux.HandleFunc("POST "+anthropicPath, serveAnthropic)
	return budget.Handler(mux)
}
