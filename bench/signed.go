package main

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/signature"
)

// signedRequests sets a whole signed request against the standard library's
// check of the same signature. The requests take turns; each has its own nonce,
// and botbudget remembers no signature.
func signedRequests() ([]side, func(), error) {
	const agent, count = "https://agent.example", 4096
	public, private, err1 := ed25519.GenerateKey(nil)
	key, err2 := signature.NewPrivateKey(private)
	if err := errors.Join(err1, err2); err != nil {
		return nil, nil, err
	}
	signer, err1 := signature.NewSigner(signature.SignerConfig{Key: key, Agent: agent, Lifetime: time.Hour})
	cfg := threeWindows(identity.TierSigned, int64(admitAll.quota))
	cfg.Signatures.Operators = []identity.Operator{{URL: agent, Keys: []*signature.Key{key.Public()}}}
	m, err2 := middleware.New(cfg)
	if err := errors.Join(err1, err2); err != nil {
		return nil, nil, err
	}

	var requests [count]*http.Request
	var bases, signatures [count][]byte
	for i := range requests {
		r := browserRequest()
		if err := signer.Sign(r, time.Now()); err != nil {
			return nil, nil, err
		}
		parsed, err := signature.Parse(r.Header)
		if err != nil {
			return nil, nil, err
		}
		base, err1 := parsed[0].Base(signature.Message{Request: r, Scheme: "https"})
		value, err2 := base64.StdEncoding.DecodeString(strings.Split(r.Header.Get("Signature"), ":")[1])
		if err := errors.Join(err1, err2); err != nil {
			return nil, nil, err
		}
		requests[i], bases[i], signatures[i] = r, []byte(base), value
	}

	// An unverified request would be anonymous, and refused after its first 240.
	handler := m.Handler(ok)
	return []side{
		{"botbudget", func() func(int) bool {
			w := &sink{header: http.Header{}}
			return func(i int) bool { return w.serve(handler, requests[i%count]) == http.StatusOK }
		}},
		{"ed25519.Verify", func() func(int) bool {
			return func(i int) bool { return ed25519.Verify(public, bases[i%count], signatures[i%count]) }
		}},
	}, func() { _ = m.Close() }, nil
}
