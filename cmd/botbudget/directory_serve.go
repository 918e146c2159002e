package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/dircheck"
	"github.com/botbudget/botbudget/directory"
	"github.com/botbudget/botbudget/internal/connlimit"
	"github.com/botbudget/botbudget/internal/service"
	"github.com/botbudget/botbudget/signature"
)

type directoryCommand struct {
	Serve directoryServeCommand `cmd:"" help:"Publish the public halves of keys at the well-known path."`
	Check directoryCheckCommand `cmd:"" help:"Explain each fault of a published key directory."`
}

type directoryServeCommand struct {
	Key     []string      `required:"" placeholder:"FILE" sep:"none" help:"A private key, as a JWK or PEM. Repeat it to publish old and new keys together, up to 32."`
	Listen  string        `required:"" placeholder:"ADDR" help:"The address to listen on, such as :8080."`
	Host    []string      `placeholder:"HOST" help:"The public host, with its port unless 443, to sign responses for. May be repeated. The default is any."`
	MaxAge  time.Duration `placeholder:"DUR" default:"1h" help:"How long verifiers may cache the keys, from 1s to 24h (default ${default})."`
	TLSCert string        `name:"tls-cert" and:"tls" placeholder:"FILE" help:"Serve https with this PEM certificate chain."`
	TLSKey  string        `name:"tls-key" and:"tls" placeholder:"FILE" help:"The certificate's PEM key."`
}

func (c *directoryServeCommand) Run(ctx context.Context, std streams) error {
	keys, errKeys := c.keys()
	tlsConfig, errTLS := c.tlsConfig()
	if err := errors.Join(errKeys, errTLS); err != nil {
		return wrongCall{err}
	}
	if c.MaxAge < time.Second || c.MaxAge > 24*time.Hour {
		return wrongCall{fmt.Errorf("--max-age %v: use 1s to 24h", c.MaxAge)}
	}
	handler, err := directory.NewHandler(directory.HandlerConfig{Keys: keys, Hosts: c.Host, MaxAge: c.MaxAge})
	if err != nil {
		return wrongCall{err}
	}
	mux := http.NewServeMux()
	mux.Handle(signature.WellKnownPath, handler)

	ctx, stop := untilSignalled(ctx)
	defer stop()
	listener, err := service.ListenTCP("--listen", c.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	log := slog.New(slog.NewTextHandler(std.err, nil))
	if len(c.Host) == 0 {
		log.Warn("botbudget: without --host, responses are signed for any Host, so another site can pass these keys off as its own")
	}
	for i, key := range keys {
		log.Info("botbudget: publishing", "keyid", key.Public().Thumbprint(), "file", c.Key[i])
	}
	log.Info("botbudget: listening", "addr", listener.Addr().String(), "path", signature.WellKnownPath, "tls", tlsConfig != nil)
	return service.Serve(ctx, service.Site{
		Listener: listener, Handler: mux, MaxConns: connlimit.OfProcess().Traffic, TLS: tlsConfig, Grace: shutdownGrace,
	}, log)
}

func (c *directoryServeCommand) keys() ([]*signature.PrivateKey, error) {
	var keys []*signature.PrivateKey
	var faults []error
	for _, path := range c.Key {
		key, err := readKey(path)
		if err == nil && dircheck.IsTestKey(key.Public()) {
			err = fmt.Errorf("--key %s: this is a published test key, which anyone can sign with; make one with botbudget keygen", path)
		}
		keys, faults = append(keys, key), append(faults, err)
	}
	return keys, errors.Join(faults...)
}

// tlsConfig is nil for plain HTTP.
func (c *directoryServeCommand) tlsConfig() (*tls.Config, error) {
	if c.TLSCert == "" && c.TLSKey == "" {
		return nil, nil
	}
	chain, errChain := readTextFile(c.TLSCert)
	key, errKey := readTextFile(c.TLSKey)
	if err := errors.Join(errChain, errKey); err != nil {
		return nil, fmt.Errorf("--tls-cert, --tls-key: %w", err)
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert, --tls-key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}
