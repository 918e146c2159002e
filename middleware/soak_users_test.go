package middleware_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/botbudget/botbudget/internal/testenv/issuer"
	"github.com/botbudget/botbudget/middleware"
)

const (
	// soakRegulars is how many users call the model, and make long calls.
	soakRegulars = 4
	// unlucky is a user whose look-up fails. The next one's session is nobody's.
	unlucky = soakCallers
	// accountField tells the soak's own checks which account a request's credential is for.
	accountField = "X-Account"
)

// A soakUser is what the application knows of one, by its API key or by its session.
type soakUser struct {
	ID         string           `json:"id"`
	Org        string           `json:"org"`
	Quotas     map[string]int64 `json:"quotas"`
	BillingDay int              `json:"billing_day"`
}

func soakUserOf(n int) soakUser {
	return soakUser{
		ID: strconv.Itoa(n), Org: "org" + strconv.Itoa(n%2),
		Quotas: map[string]int64{"minute": int64(1000 + n)}, BillingDay: 5 + n%2,
	}
}

// soakUsers is the application's issuer of tokens, and its look-up URL.
type soakUsers struct {
	issuer *issuer.Server
	lookup *httptest.Server
	tokens [soakCallers]string
}

func newSoakUsers(t *testing.T, now func() time.Time) *soakUsers {
	u := &soakUsers{issuer: issuer.New(origin, now), lookup: httptest.NewServer(http.HandlerFunc(serveSoakUser))}
	t.Cleanup(u.issuer.Close)
	t.Cleanup(u.lookup.Close)
	for n := range u.tokens {
		claims := issuer.Claims{"exp": now().AddDate(100, 0, 0).Unix(), "org": "signed-in"}
		u.tokens[n] = u.issuer.Token(strconv.Itoa(n), nil, claims)
	}
	return u
}

func serveSoakUser(w http.ResponseWriter, r *http.Request) {
	n, err := strconv.Atoi(strings.TrimPrefix(r.Header.Get("Cookie"), "session="))
	switch {
	case err != nil, n > unlucky:
		w.WriteHeader(http.StatusUnauthorized)
	case n == unlucky:
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		_ = json.NewEncoder(w).Encode(soakUserOf(n))
	}
}

func (u *soakUsers) accounts() middleware.Accounts {
	return middleware.Accounts{
		JWT:    []middleware.JWTIssuer{{Issuer: u.issuer.URL, Audience: origin, JWKSURL: u.issuer.URL + "/jwks", OrgClaim: "org"}},
		Lookup: []middleware.AccountLookup{{URL: u.lookup.URL, Cookies: []string{"session"}, TTL: 10 * time.Second}},
	}
}

// idByToken is the ID of the account that the nth token makes.
func (u *soakUsers) idByToken(n int) string { return strconv.Itoa(n) + "@" + u.issuer.URL }

func (u *soakUsers) withToken(r *http.Request, n int) *http.Request {
	r.Header.Set("Authorization", "Bearer "+u.tokens[n])
	r.Header.Set(accountField, u.idByToken(n))
	return r
}

func withSession(r *http.Request, n int) *http.Request {
	r.Header.Set("Cookie", "session="+strconv.Itoa(n))
	r.Header.Set(accountField, strconv.Itoa(n))
	return r
}
