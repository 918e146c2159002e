package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/botbudget/botbudget/internal/socket"
)

// These leave room for the usage of a million accounts.
const (
	callTimeout = 2 * time.Minute
	maxAnswer   = 1 << 30
)

// A Client makes calls to one admin address.
type Client struct {
	base  *url.URL
	token string
	// name is the address, for errors.
	name      string
	transport *http.Transport
}

// NewClient takes a URL, unix:PATH, or a host and port for plain HTTP. A port alone, as in
// ":9090", is on this machine. No error quotes the address, which may hold a secret.
func NewClient(admin, token string) (*Client, error) {
	admin = strings.TrimSpace(admin)
	transport := &http.Transport{DisableKeepAlives: true}
	if path, err := socket.Path(admin); err != nil {
		return nil, err
	} else if path != "" {
		transport.DialContext = socket.Dialer(new(net.Dialer), path)
		return &Client{&url.URL{Scheme: "http", Host: "localhost", Path: "/"}, token, admin, transport}, nil
	}
	if strings.HasPrefix(admin, ":") {
		admin = "127.0.0.1" + admin
	}
	if !strings.Contains(admin, "://") {
		admin = "http://" + admin
	}
	base, err := url.Parse(admin)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || strings.Trim(base.Host, "0123456789") == "" ||
		base.Hostname() == "" || base.User != nil || base.RawQuery != "" || base.Fragment != "" {
		return nil, errors.New("use the proxy's admin address, such as 127.0.0.1:9090 or https://admin.example, with no user name or query")
	}
	return &Client{base, token, base.String(), transport}, nil
}

// Do makes a call. The error is a [*Failure] if the server gave its reason. The
// token goes to the Client's address alone: through no proxy, and after no redirect.
func (c *Client) Do(ctx context.Context, call Call) (Answer, error) {
	target, query := c.base.JoinPath(Path, string(call.Action)), url.Values{"name": {call.Name}}
	if call.For != "" {
		query.Set("for", call.For)
	}
	target.RawQuery = query.Encode()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, methods[call.Action], target.String(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	res, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the admin address %s: %w", c.name, err)
	}
	defer res.Body.Close()

	var answer struct {
		Report
		Blocks
		Usage
		Failure
	}
	err = json.NewDecoder(io.LimitReader(res.Body, maxAnswer)).Decode(&answer)
	switch answer.status = res.StatusCode; {
	case res.StatusCode/100 == 3:
		return nil, fmt.Errorf("%s answered with a redirect, which is not followed with the token: name the admin address itself", c.name)
	case err == nil && res.StatusCode == http.StatusOK && answer.Caller != "":
		return answer.Report, nil
	case err == nil && res.StatusCode == http.StatusOK && answer.Blocks.Blocks != nil:
		return answer.Blocks, nil
	case err == nil && res.StatusCode == http.StatusOK && answer.Rows != nil:
		return answer.Usage, nil
	case err == nil && answer.Code != "" && answer.Detail != "":
		answer.Detail = printable(strings.ReplaceAll(answer.Detail, "Bearer "+c.token, "Bearer [token]"))
		return nil, &answer.Failure
	}
	return nil, fmt.Errorf("%s answered %d, and not as an admin call does: is it the --admin address of a proxy that has these calls?", c.name, res.StatusCode)
}

// Usage lists the spending of the current period, or of the previous one.
func (c *Client) Usage(ctx context.Context, previous bool) (Usage, error) {
	call := Call{Action: CurrentUsage}
	if previous {
		call.Action = PreviousUsage
	}
	answer, err := c.Do(ctx, call)
	usage, ok := answer.(Usage)
	if err == nil && !ok {
		err = fmt.Errorf("%s did not answer with the usage", c.name)
	}
	return usage, err
}
