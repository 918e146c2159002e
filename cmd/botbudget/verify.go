package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/botbudget/botbudget/signature"
)

type verifyCommand struct {
	At               *int64        `placeholder:"UNIX" help:"Check as at this Unix time, in seconds, instead of now."`
	Keys             []string      `placeholder:"URL=FILE" sep:"none" help:"Take FILE as the key directory served at URL, and fetch nothing. May be repeated. The last = separates the two."`
	MaxLifetime      time.Duration `placeholder:"DUR" default:"24h" help:"Longest span from created to expires (default ${default})."`
	InsecureTestKeys bool          `help:"Accept the keys published in RFCs, which anyone can sign with."`
	File             string        `arg:"" optional:"" help:"One raw HTTP/1.1 request. Without it, or with -, standard input."`
}

// A verdict is what verify prints. Every member is always there.
type verdict struct {
	Outcome signature.Outcome `json:"outcome"`
	Reason  signature.Reason  `json:"reason"`
	Detail  string            `json:"detail"`
	Agent   string            `json:"agent"`
	KeyID   string            `json:"keyid"`
	Base    string            `json:"base"`
}

func (c *verifyCommand) Run(ctx context.Context, std streams) error {
	result, err := c.verify(ctx, std)
	if err != nil {
		return wrongCall{err}
	}
	encoder := json.NewEncoder(std.out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(verdict{result.Outcome, result.Reason, result.Detail, result.Agent, result.KeyID, result.Base}); err != nil {
		return err
	}
	if result.Outcome != signature.OutcomeVerified {
		return errReported
	}
	return nil
}

func (c *verifyCommand) verify(ctx context.Context, std streams) (signature.Result, error) {
	if c.MaxLifetime <= 0 {
		return signature.Result{}, fmt.Errorf("--max-lifetime %v: use a positive duration, such as 24h", c.MaxLifetime)
	}
	keys, err := newKeySource(c.Keys, std.err)
	if err != nil {
		return signature.Result{}, err
	}
	request, err := c.request(std)
	if err != nil {
		return signature.Result{}, err
	}
	origin, err := signature.NormalizeOrigin("https://" + request.Host)
	if err != nil {
		return signature.Result{}, fmt.Errorf("the request's Host is unusable: %w", err)
	}
	verifier, err := signature.NewVerifier(signature.VerifierConfig{
		Keys:             keys,
		Origins:          []string{origin},
		MaxLifetime:      c.MaxLifetime,
		InsecureTestKeys: c.InsecureTestKeys,
	})
	if err != nil {
		return signature.Result{}, err
	}
	now := time.Now()
	if c.At != nil {
		now = time.Unix(*c.At, 0)
	}
	return verifier.Verify(ctx, signature.Request{HTTP: request, Now: now}), nil
}

func (c *verifyCommand) request(std streams) (*http.Request, error) {
	var text []byte
	var err error
	if c.File == "" || c.File == "-" {
		text, err = readText(std.in)
	} else {
		text, err = readTextFile(c.File)
	}
	if err != nil {
		return nil, err
	}
	return parseRequest(text)
}
