package main

import (
	"context"
	"log/slog"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/connlimit"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/proxy"
	"github.com/botbudget/botbudget/middleware"
)

type proxyCommand struct {
	ServiceFlags
	Upstream string `required:"" placeholder:"URL" help:"The server to forward to, such as http://127.0.0.1:3000 or unix:PATH. With h2c:// every request is sent in cleartext HTTP/2, as gRPC always is."`
}

func (c *proxyCommand) Run(ctx context.Context, std streams) error {
	return c.run(ctx, std, service{
		start:    func(cfg middleware.Config) (enforcer, error) { return proxy.New(cfg, c.Upstream) },
		maxConns: connlimit.OfProcess().EachWay(),
		about:    []slog.Attr{slog.String("upstream", c.Upstream)},
	})
}
