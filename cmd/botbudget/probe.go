package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/probe"
	"github.com/botbudget/botbudget/problem"
)

const (
	maxProbeRequests = 10_000
	probeDeadline    = 2 * time.Minute
)

type probeCommand struct {
	URL    string        `arg:"" help:"A URL of your own service that answers GET with 200."`
	Max    int           `default:"1000" help:"The most requests to send, up to 10000 (default ${default})."`
	Header []string      `short:"H" sep:"none" placeholder:"'NAME: VALUE'" help:"A header field to send, such as an API key."`
	Quota  int64         `help:"With --window, a limit to test in place of the advertised one."`
	Window time.Duration `help:"The window of --quota, such as 1m."`
	JSON   bool          `help:"Print the report as JSON."`
}

func (c *probeCommand) Run(ctx context.Context, std streams) error {
	req, err := c.request()
	if err != nil {
		return wrongCall{err}
	}
	client := &http.Client{
		Transport:     &http.Transport{MaxIdleConnsPerHost: 8, ForceAttemptHTTP2: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       10 * time.Second,
	}
	defer client.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, probeDeadline)
	defer cancel()
	report := probe.Probe{
		Client: client, Request: req, MaxRequests: c.Max, Now: time.Now,
		Expected: problem.Policy{Quota: c.Quota, Window: c.Window},
	}.Run(ctx)

	if !c.JSON {
		printProbe(std.out, report)
	} else if err := json.NewEncoder(std.out).Encode(report); err != nil {
		return err
	}
	switch report.Verdict {
	case probe.NotEnforced:
		return errReported
	case probe.Inconclusive:
		return errInconclusive
	}
	return nil
}

func (c *probeCommand) request() (*http.Request, error) {
	req, err := http.NewRequest(http.MethodGet, c.URL, nil)
	switch {
	case err != nil || req.URL.Host == "" || req.URL.Scheme != "http" && req.URL.Scheme != "https":
		return nil, fmt.Errorf("%q: use a URL such as https://api.example.com/items", c.URL)
	case c.Max < 2 || c.Max > maxProbeRequests:
		return nil, fmt.Errorf("--max %d: use a number from 2 to %d", c.Max, maxProbeRequests)
	case c.Quota < 0 || c.Quota > maxProbeRequests || c.Window < 0 || (c.Quota == 0) != (c.Window == 0):
		return nil, fmt.Errorf("give both --quota, of at most %d, and --window, such as --quota 20 --window 1m", maxProbeRequests)
	}
	req.Header.Set("User-Agent", "botbudget-probe")
	for _, line := range c.Header {
		name, value, ok := strings.Cut(line, ":")
		if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, errors.New(`--header: write "Name: value"`) // the value may be a key
		}
		req.Header.Set(name, strings.TrimSpace(value))
	}
	req.Host = req.Header.Get("Host")
	return req, nil
}

func printProbe(out io.Writer, r probe.Report) {
	fmt.Fprintf(out, "%s: %s\n", r.Verdict, r.Because)
	if r.Quota > 0 {
		window := "in a window that is not stated"
		if r.WindowSeconds > 0 {
			window = fmt.Sprintf("per %d s", r.WindowSeconds)
		}
		fmt.Fprintf(out, "  limit    %d %s\n", r.Quota, window)
	}
	if r.Sent > 1 {
		fmt.Fprintf(out, "  allows   %d left after the first request + at most %d refilled in %.2f s = %d\n", r.Remaining, r.Refill, r.Seconds, r.Remaining+r.Refill)
		fmt.Fprintf(out, "  burst    %d more sent, %d served, %d refused\n", r.Sent-1, r.Served, r.Refused)
	}
}
