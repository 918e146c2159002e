package main

import (
	"context"
	"io"

	"github.com/botbudget/botbudget/internal/profiles"
)

type initCommand struct {
	Profile string `arg:"" optional:"" help:"The kind of site: website, api, mcp or forge."`
}

func (c *initCommand) Run(_ context.Context, s streams) error {
	policy, err := profiles.Policy(c.Profile)
	if err != nil {
		return wrongCall{err}
	}
	_, err = io.WriteString(s.out, policy)
	return err
}
