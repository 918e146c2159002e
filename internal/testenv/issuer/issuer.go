// Package issuer is an OAuth authorization server for tests. It signs in whoever asks, under a
// new name each time, and writes its tokens with the standard library alone.
package issuer

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"time"
)

// Claims are a token's, or any other JSON object.
type Claims = map[string]any

// A Server listens on loopback. Close it.
type Server struct {
	*httptest.Server
	// Fetches counts the requests for its keys, Refreshes the tokens that it has refreshed, and
	// Down makes it answer for its keys with 503.
	Fetches, Refreshes atomic.Int64
	Down               atomic.Bool

	audience string
	now      func() time.Time

	mu    sync.Mutex
	keyID string
	key   ed25519.PrivateKey
}

// New returns a Server whose tokens are for audience, and last an hour.
func New(audience string, now func() time.Time) *Server {
	s := &Server{audience: audience, now: now}
	s.Rotate()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /jwks", s.serveKeys)
	mux.HandleFunc("GET /.well-known/oauth-authorization-server", s.serveMetadata)
	mux.HandleFunc("POST /register", register)
	mux.HandleFunc("GET /authorize", authorize)
	mux.HandleFunc("POST /token", s.serveToken)
	s.Server = httptest.NewServer(mux)
	return s
}

// Rotate replaces the key, with no overlap.
func (s *Server) Rotate() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, s.key, _ = ed25519.GenerateKey(nil)
	s.keyID = rand.Text()
}

// Token returns a good one, unless the changes to its header and its claims spoil it. A nil
// value takes a member out.
func (s *Server) Token(subject string, headerChanges, changes Claims) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	claims := Claims{"iss": s.URL, "aud": s.audience, "sub": subject, "exp": s.now().Add(time.Hour).Unix(), "jti": rand.Text()}
	signed := encode(Claims{"alg": "EdDSA", "kid": s.keyID}, headerChanges) + "." + encode(claims, changes)
	return signed + "." + base64.RawURLEncoding.EncodeToString(ed25519.Sign(s.key, []byte(signed)))
}

func encode(members, changes Claims) string {
	maps.Copy(members, changes)
	maps.DeleteFunc(members, func(_ string, value any) bool { return value == nil })
	text, _ := json.Marshal(members)
	return base64.RawURLEncoding.EncodeToString(text)
}

func reply(w http.ResponseWriter, status int, members Claims) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(members)
}

func (s *Server) serveKeys(w http.ResponseWriter, _ *http.Request) {
	s.Fetches.Add(1)
	if s.Down.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	public := base64.RawURLEncoding.EncodeToString(s.key[ed25519.SeedSize:])
	reply(w, http.StatusOK, Claims{"keys": []Claims{{"kty": "unheard-of"}, {"kty": "OKP", "crv": "Ed25519", "kid": s.keyID, "x": public}}})
}

func (s *Server) serveMetadata(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, Claims{
		"issuer": s.URL, "jwks_uri": s.URL + "/jwks",
		"authorization_endpoint": s.URL + "/authorize", "token_endpoint": s.URL + "/token", "registration_endpoint": s.URL + "/register",
		"response_types_supported": []string{"code"}, "code_challenge_methods_supported": []string{"S256"},
	})
}

func register(w http.ResponseWriter, r *http.Request) {
	client := Claims{}
	_ = json.NewDecoder(r.Body).Decode(&client)
	client["client_id"] = rand.Text()
	reply(w, http.StatusCreated, client)
}

// authorize sends the new user's name as the code.
func authorize(w http.ResponseWriter, r *http.Request) {
	answer := url.Values{"code": {rand.Text()}, "state": {r.FormValue("state")}}
	w.Header().Set("Location", r.FormValue("redirect_uri")+"?"+answer.Encode())
	w.WriteHeader(http.StatusFound)
}

// serveToken takes the user's name for a refresh token too.
func (s *Server) serveToken(w http.ResponseWriter, r *http.Request) {
	user := r.FormValue("code")
	if r.FormValue("grant_type") == "refresh_token" {
		user = r.FormValue("refresh_token")
		s.Refreshes.Add(1)
	}
	reply(w, http.StatusOK, Claims{"access_token": s.Token(user, nil, nil), "token_type": "Bearer", "refresh_token": user})
}
