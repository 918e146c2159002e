// Command verifier is an endpoint for the authors of signers. It answers any
// request with the verdict on its Web Bot Auth signature, and the signature base
// to compare with their own.
//
// The status is 200 if the signature is verified, 400 if it is malformed or incomplete, and
// 401 if it is absent, wrong, expired, or by a key that cannot be found.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"log/slog"
	"net/http"
	"net/netip"
	"time"

	"github.com/botbudget/botbudget/directory"
	"github.com/botbudget/botbudget/signature"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "address to listen on")
	origin := flag.String("origin", "", "public origin that requests are signed for (default http:// and the listen address)")
	private := flag.Bool("insecure-allow-private", false, "fetch directories from loopback and private addresses")
	flag.Parse()
	if *origin == "" {
		*origin = "http://" + *listen
	}
	log.Fatal(run(*listen, *origin, *private))
}

func run(listen, origin string, allowPrivate bool) error {
	keys := directory.NewCache(directory.CacheConfig{InsecureAllowPrivate: allowPrivate, Logger: slog.Default()})
	defer keys.Close()
	verifier, err := signature.NewVerifier(signature.VerifierConfig{Keys: keys, Origins: []string{origin}})
	if err != nil {
		return err
	}
	log.Printf("try: botbudget sign --key FILE --agent URL %[1]s | curl -H @- %[1]s", origin)
	server := &http.Server{
		Addr: listen, Handler: explain(verifier),
		ReadTimeout: 10 * time.Second, WriteTimeout: 20 * time.Second, MaxHeaderBytes: 64 << 10,
	}
	return server.ListenAndServe()
}

type answer struct {
	Outcome signature.Outcome `json:"outcome"`
	Reason  signature.Reason  `json:"reason"`
	Detail  string            `json:"detail"`
	Agent   string            `json:"agent"`
	KeyID   string            `json:"keyid"`
	// Base echoes any field that the caller chooses to cover, so no proxy in
	// front of this endpoint may add a secret one.
	Base string `json:"base"`
}

func explain(verifier *signature.Verifier) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		peer, _ := netip.ParseAddrPort(r.RemoteAddr) // the cache bounds fetches per address
		result := verifier.Verify(r.Context(), signature.Request{HTTP: r, Addr: peer.Addr()})
		status := statusOf(result)
		if status == http.StatusUnauthorized {
			w.Header().Set("Accept-Signature", `sig1=("@authority" "signature-agent";key="sig1");created;expires;tag="web-bot-auth"`)
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(status)
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		_ = encoder.Encode(answer{result.Outcome, result.Reason, publicDetail(result), result.Agent, result.KeyID, result.Base})
	})
}

// statusOf is 400 for a signature that is badly formed, and 401 for one that is
// absent or does not hold.
func statusOf(result signature.Result) int {
	switch result.Reason {
	case signature.ReasonMalformed, signature.ReasonMissingParameter, signature.ReasonNotCovered,
		signature.ReasonBadComponent, signature.ReasonNoAgent, signature.ReasonBadAgent:
		return http.StatusBadRequest
	}
	if result.Outcome == signature.OutcomeVerified {
		return http.StatusOK
	}
	return http.StatusUnauthorized
}

// publicDetail withholds the errors of fetches and connections, from which a
// caller could map this server's network.
func publicDetail(result signature.Result) string {
	switch result.Reason {
	case signature.ReasonDirectoryUnavailable, signature.ReasonUnknownKey:
		return "the key could not be had from the agent's directory; run botbudget directory check on it"
	case signature.ReasonBodyUnchecked, signature.ReasonInternal:
		return "the check could not be completed"
	}
	return result.Detail
}
