package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/botbudget/botbudget/internal/operator"
)

type usageCommand struct {
	Admin    string `required:"" placeholder:"URL" help:"The proxy's admin address, or unix:PATH. If the proxy has BOTBUDGET_ADMIN_TOKEN, set it here too."`
	Previous bool   `help:"List the last period that has ended, in place of the current one."`
	CSV      bool   `xor:"form" help:"Print CSV, for a spreadsheet."`
	JSON     bool   `xor:"form" help:"Print JSON."`
}

func (c *usageCommand) Run(ctx context.Context, std streams) error {
	token, err := operator.Token()
	if err != nil {
		return wrongCall{err}
	}
	client, err := operator.NewClient(c.Admin, token)
	if err != nil {
		return wrongCall{fmt.Errorf("--admin: %w", err)}
	}
	usage, err := client.Usage(ctx, c.Previous)
	switch {
	case err != nil:
		return err
	case c.CSV:
		return usage.PrintCSV(std.out)
	case c.JSON:
		return json.NewEncoder(std.out).Encode(usage)
	}
	return usage.Print(std.out)
}
