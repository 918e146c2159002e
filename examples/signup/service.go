package main

import (
	"net/http"
	"strings"
	"time"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware"
)

const (
	signupsPerDay = 5 // for one client address
	maxBody       = 4 << 10
)

type service struct {
	accounts    *accounts
	outbox      *outbox
	public, api *middleware.Middleware
}

func newService(origin string, m mailer) (*service, error) {
	// The public pages recognise no key, signature or crawler, so all callers are
	// metered by address. Otherwise each key would bring a new budget of signups.
	public, err := middleware.New(middleware.Config{
		Mode:       middleware.Enforce,
		Origins:    []string{origin},
		Signatures: middleware.Signatures{PinnedOnly: true},
		Crawlers:   middleware.Crawlers{Disabled: true},
		Routes: []middleware.Route{{
			Name:   "signup",
			Match:  []string{"POST /signup", "POST /v1/keys"}, // one route, so one bucket
			Limits: []middleware.Limit{{Name: "signups", Quota: signupsPerDay, Window: 24 * time.Hour}},
		}},
	})
	if err != nil {
		return nil, err
	}
	accounts := newAccounts()
	api, err := middleware.New(middleware.Config{
		Mode:       middleware.Enforce,
		Origins:    []string{origin},
		Signatures: middleware.Signatures{PinnedOnly: true},
		Crawlers:   middleware.Crawlers{Disabled: true},
		SignupURL:  origin + "/",
		Account: func(r *http.Request) (middleware.Account, error) {
			key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
			return middleware.Account{ID: accounts.idOf(key)}, nil
		},
	})
	if err != nil {
		public.Close()
		return nil, err
	}
	outbox := &outbox{origin: origin, mailer: m, accounts: accounts, store: limiter.NewMemory(limiter.MemoryConfig{})}
	return &service{accounts: accounts, outbox: outbox, public: public, api: api}, nil
}

func (s *service) routes() http.Handler {
	public := http.NewServeMux()
	public.HandleFunc("GET /{$}", showForm)
	public.HandleFunc("POST /signup", s.signupForm)
	public.HandleFunc("POST /v1/keys", s.signupJSON)
	public.HandleFunc("GET /verify", showButton)
	public.HandleFunc("POST /verify", s.verify)

	mux := http.NewServeMux()
	mux.Handle("/", s.public.Handler(public))
	mux.Handle("GET /v1/whoami", s.api.Handler(http.HandlerFunc(whoami)))
	// Outside the budget, so that another site cannot spend its visitors' signups.
	return http.MaxBytesHandler(http.NewCrossOriginProtection().Handler(mux), maxBody)
}

func (s *service) close() {
	s.outbox.sending.Wait()
	s.public.Close()
	s.api.Close()
}
