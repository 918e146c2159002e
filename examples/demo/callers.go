package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/botbudget/botbudget/signature"
)

// maxBurst ends a burst that no budget has.
const maxBurst = 5000

type caller struct {
	name, addr string
	sign       func(*http.Request) error
}

func newCallers(key *signature.PrivateKey, agent string) ([]caller, error) {
	signer, err := signature.NewSigner(signature.SignerConfig{Key: key, Agent: agent})
	if err != nil {
		return nil, err
	}
	forgersKey, err := signature.GenerateKey()
	if err != nil {
		return nil, err
	}
	// The forger names the agent and its key, but can only sign with its own.
	forge := func(r *http.Request) error {
		r.Header.Set("Signature-Agent", strconv.Quote(agent))
		return signature.Sign(signature.Message{Request: r}, forgersKey, signature.Params{
			Label:      "sig1",
			Components: []string{"@authority", "signature-agent"},
			KeyID:      key.Public().Thumbprint(),
			Created:    time.Now(),
			Expires:    time.Now().Add(time.Minute),
			Tag:        "web-bot-auth",
		})
	}
	return []caller{
		{"signed", "192.0.2.1", func(r *http.Request) error { return signer.Sign(r, time.Now()) }},
		{"forged", "192.0.2.2", forge},
		{"unsigned", "192.0.2.3", func(*http.Request) error { return nil }},
	}, nil
}

// A burst is what one caller got.
type burst struct {
	answer
	served  int
	limit   string // the first one in RateLimit-Policy
	refusal string // the whole response
}

func (c caller) sendUntilRefused(ctx context.Context, client *http.Client, url string) (burst, error) {
	var b burst
	for ; b.served < maxBurst; b.served++ {
		res, body, err := c.get(ctx, client, url)
		if err != nil {
			return b, err
		}
		if res.StatusCode == http.StatusTooManyRequests {
			b.limit, _, _ = strings.Cut(res.Header.Get("RateLimit-Policy"), ",")
			b.refusal, err = format(res, body)
			return b, err
		}
		if b.served > 0 {
			continue // the first answer says why; after many bad signatures, none is checked
		}
		if err := json.Unmarshal(body, &b.answer); err != nil {
			return b, fmt.Errorf("%s: %w", res.Status, err)
		}
	}
	return b, fmt.Errorf("no refusal in %d requests", maxBurst)
}

func (c caller) get(ctx context.Context, client *http.Client, url string) (*http.Response, []byte, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, nil, err
	}
	r.Header.Set("X-Forwarded-For", c.addr)
	if err := c.sign(r); err != nil {
		return nil, nil, err
	}
	res, err := client.Do(r)
	if err != nil {
		return nil, nil, err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	return res, body, err
}

// format returns a response as text, with its JSON body indented.
func format(res *http.Response, body []byte) (string, error) {
	var text bytes.Buffer
	fmt.Fprintln(&text, res.Proto, res.Status)
	_ = res.Header.Write(&text) // a Buffer takes every write
	fmt.Fprintln(&text)
	err := json.Indent(&text, bytes.TrimSpace(body), "", "  ")
	return strings.ReplaceAll(text.String(), "\r\n", "\n"), err
}
