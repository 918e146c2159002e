package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/botbudget/botbudget/signature"
)

type signCommand struct {
	Key        string        `required:"" placeholder:"FILE" help:"The private key, as a JWK or PEM."`
	Agent      string        `required:"" placeholder:"URL" help:"The https origin that publishes the key, or the URL of its directory."`
	Dictionary bool          `help:"Write Signature-Agent in the draft's Dictionary form, which Cloudflare does not document."`
	Lifetime   time.Duration `placeholder:"DUR" default:"1m" help:"How long the signature is valid, from 1s (default ${default})."`
	Target     string        `arg:"" help:"The URL to be requested. Nothing is sent to it."`
}

func (c *signCommand) Run(ctx context.Context, std streams) error {
	header, err := c.sign(ctx)
	if err != nil {
		return wrongCall{err}
	}
	if c.Lifetime > 24*time.Hour {
		fmt.Fprintln(std.err, "botbudget: warning: verifiers commonly refuse a lifetime above 24h")
	}
	for _, field := range []string{"Signature-Agent", "Signature-Input", "Signature"} {
		if _, err := fmt.Fprintf(std.out, "%s: %s\n", field, header.Get(field)); err != nil {
			return err
		}
	}
	return nil
}

func (c *signCommand) sign(ctx context.Context) (http.Header, error) {
	if c.Lifetime < time.Second {
		return nil, fmt.Errorf("--lifetime %v: use at least 1s", c.Lifetime)
	}
	if _, err := signature.NormalizeAgent(c.Agent); err != nil {
		return nil, fmt.Errorf("--agent: %w", err)
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, c.Target, nil)
	if err != nil || r.URL.Host == "" {
		return nil, errors.New("the target must be a whole URL, such as https://api.example.com/items")
	}
	if _, err := signature.NormalizeOrigin(r.URL.Scheme + "://" + r.URL.Host); err != nil {
		return nil, fmt.Errorf("the target is unusable: %w", err)
	}
	key, err := readKey(c.Key)
	if err != nil {
		return nil, err
	}
	signer, err := signature.NewSigner(signature.SignerConfig{Key: key, Agent: c.Agent, Dictionary: c.Dictionary, Lifetime: c.Lifetime})
	if err != nil {
		return nil, err
	}
	return r.Header, signer.Sign(r, time.Now())
}
