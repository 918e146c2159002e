package main

import (
	"context"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/forwardauth"
	"github.com/botbudget/botbudget/internal/connlimit"
	"github.com/botbudget/botbudget/middleware"
)

type authCommand struct {
	ServiceFlags
}

func (c *authCommand) Run(ctx context.Context, std streams) error {
	return c.run(ctx, std, enforcement{
		start:    func(cfg middleware.Config) (enforcer, error) { return forwardauth.New(cfg) },
		maxConns: connlimit.OfProcess().Traffic,
	})
}
