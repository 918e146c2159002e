package main

import (
	"context"
	"log/slog"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/proxy"
	"github.com/botbudget/botbudget/internal/connlimit"
	"github.com/botbudget/botbudget/middleware"
)

type proxyCommand struct {
	ServiceFlags
	Upstream string `required:"" placeholder:"URL" help:"The server to forward to, such as http://127.0.0.1:3000, an https URL or unix:PATH. A path in the URL is put before that of each request. With h2c:// all but upgrades are sent in cleartext HTTP/2, as gRPC always is."`
}

func (c *proxyCommand) Run(ctx context.Context, std streams) error {
	return c.run(ctx, std, enforcement{
		start:    func(cfg middleware.Config) (enforcer, error) { return proxy.New(cfg, c.Upstream) },
		maxConns: connlimit.OfProcess().EachWay(),
		about:    []slog.Attr{slog.String("upstream", c.Upstream)},
	})
}
