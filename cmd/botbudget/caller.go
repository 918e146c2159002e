package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/botbudget/botbudget/internal/operator"
)

type callerCommand struct {
	Action operator.Action `arg:"" enum:"show,reset,block,unblock,list" help:"One of show, reset, block and unblock, or list for the blocks."`
	Caller string          `arg:"" optional:"" help:"An address, an account's ID, account:ID, signer:URL, crawler:NAME or org:NAME."`
	Admin  string          `required:"" placeholder:"URL" help:"The proxy's admin address, or unix:PATH. The token is read from BOTBUDGET_ADMIN_TOKEN."`
	For    string          `placeholder:"DUR" help:"How long a block lasts, from 1s to 366d, such as 90m, 1h or 7d. Required for block."`
	JSON   bool            `help:"Print the report as JSON."`
}

func (c *callerCommand) Run(ctx context.Context, std streams) error {
	client, err := c.client()
	if err != nil {
		return wrongCall{err}
	}
	answer, err := client.Do(ctx, operator.Call{Action: c.Action, Name: c.Caller, For: c.For})
	var failure *operator.Failure
	if errors.As(err, &failure) && failure.InArguments() {
		return wrongCall{err}
	} else if err != nil {
		return err
	}
	report, _ := answer.(operator.Report)
	if c.Action == operator.Unblock && report.BlockedSeconds > 0 {
		fmt.Fprintln(std.err, "botbudget: the caller's own block is lifted, but its organisation is blocked too: unblock org:NAME")
	}
	if c.JSON {
		return json.NewEncoder(std.out).Encode(answer)
	}
	return answer.Print(std.out)
}

// client checks all that can be checked without a call.
func (c *callerCommand) client() (*operator.Client, error) {
	switch _, err := operator.ParseSpan(c.For); {
	case c.Action != operator.List && c.Caller == "":
		return nil, fmt.Errorf("%s needs a caller, such as an address or an account's ID", c.Action)
	case c.Action == operator.Block && c.For == "":
		return nil, errors.New("block needs --for, such as --for 1h")
	case c.Action == operator.Block && err != nil:
		return nil, fmt.Errorf("--for: %w", err)
	case c.Action != operator.Block && c.For != "":
		return nil, errors.New("--for is for block only")
	}
	token, err := operator.Token()
	if err != nil {
		return nil, err
	} else if token == "" {
		return nil, errors.New("set " + operator.TokenVariable + " to the token that the proxy was started with")
	}
	client, err := operator.NewClient(c.Admin, token)
	if err != nil {
		return nil, fmt.Errorf("--admin: %w", err)
	}
	return client, nil
}
