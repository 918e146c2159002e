// Package fetch gets small documents from URLs that strangers choose.
//
// A fetch uses https only, follows no redirect, ignores the environment's proxy
// settings, connects to public addresses only, and is bounded in time and size.
package fetch

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"

	"code.dny.dev/ssrf"
)

const (
	defaultTimeout  = 2 * time.Second
	defaultMaxBytes = 64 << 10
	maxHeaderBytes  = 32 << 10
)

var (
	// ErrNotPublic reports a host that resolves to an address off the public internet.
	ErrNotPublic = errors.New("not a public address")
	// ErrTooLarge reports a body that is over the limit once decoded.
	ErrTooLarge = errors.New("the body is too large")
)

// A Client fetches documents. The zero value is ready and safe for concurrent
// use. It keeps no connection between fetches, so it needs no closing.
type Client struct {
	InsecureAllowPrivate bool           // InsecureAllowPrivate turns the address check off.
	AllowHTTP            bool           // AllowHTTP is for a URL that the operator chose.
	RootCAs              *x509.CertPool // RootCAs is nil for the system's roots.
	DNS                  *net.Resolver  // DNS is nil for the system's resolver.
	Timeout              time.Duration  // Timeout covers lookup to last byte. Zero means 2s.
	MaxBytes             int64          // MaxBytes bounds the decoded body. Zero means 64 KiB.
}

// A Request names a document.
type Request struct {
	URL    string
	Accept string
	ETag   string // ETag, if set, makes the request conditional.
}

// A Response is a 200, or a 304 to a conditional request.
type Response struct {
	Header      http.Header
	Body        []byte
	NotModified bool
}

// A StatusError is an answer with any other status.
type StatusError struct {
	Code   int
	Header http.Header
}

func (e *StatusError) Error() string {
	if to := e.Header.Get("Location"); to != "" && e.Code/100 == 3 {
		return fmt.Sprintf("status %d: the redirect to %.200q is not followed", e.Code, to)
	}
	return fmt.Sprintf("status %d", e.Code)
}

// Get fetches one document.
func (c Client) Get(ctx context.Context, req Request) (Response, error) {
	if c.Timeout <= 0 {
		c.Timeout = defaultTimeout
	}
	if c.MaxBytes <= 0 {
		c.MaxBytes = defaultMaxBytes
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout,
		fmt.Errorf("no complete answer in %v: %w", c.Timeout, context.DeadlineExceeded))
	defer cancel()

	out, err := c.newRequest(ctx, req)
	if err != nil {
		return Response{}, err
	}
	// Redirects are the work of http.Client, so a bare round trip follows none.
	resp, err := c.transport(ctx).RoundTrip(out)
	if err != nil {
		return Response{}, err
	}
	defer resp.Body.Close()

	if resp.StatusCode == http.StatusNotModified && req.ETag != "" {
		return Response{Header: resp.Header, NotModified: true}, nil
	}
	if resp.StatusCode != http.StatusOK {
		return Response{}, &StatusError{Code: resp.StatusCode, Header: resp.Header}
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, c.MaxBytes+1))
	if err != nil {
		return Response{}, fmt.Errorf("reading the body: %w", err)
	}
	if int64(len(body)) > c.MaxBytes {
		return Response{}, fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, c.MaxBytes)
	}
	return Response{Header: resp.Header, Body: body}, nil
}

func (c Client) newRequest(ctx context.Context, req Request) (*http.Request, error) {
	out, err := http.NewRequestWithContext(ctx, http.MethodGet, req.URL, nil)
	if err != nil {
		return nil, err
	}
	schemeAllowed := out.URL.Scheme == "https" || c.AllowHTTP && out.URL.Scheme == "http"
	if !schemeAllowed || out.URL.Hostname() == "" || out.URL.User != nil {
		return nil, errors.New("the URL must be https, with a host and no user name")
	}
	out.Header.Set("User-Agent", "botbudget")
	if req.Accept != "" {
		out.Header.Set("Accept", req.Accept)
	}
	if req.ETag != "" {
		out.Header.Set("If-None-Match", req.ETag)
	}
	return out, nil
}

// transport serves one fetch. A shared Transport lets a dial outlive the
// request that began it, so slow hosts could hold any number of sockets.
func (c Client) transport(ctx context.Context) *http.Transport {
	dialer := tls.Dialer{
		NetDialer: &net.Dialer{Resolver: c.DNS},
		Config:    &tls.Config{RootCAs: c.RootCAs, MinVersion: tls.VersionTLS12},
	}
	if !c.InsecureAllowPrivate {
		// Control sees the address being dialled, which DNS can no longer change.
		dialer.NetDialer.Control = func(_, address string, _ syscall.RawConn) error {
			return checkAddress(address)
		}
	}
	return &http.Transport{
		DialTLSContext: func(_ context.Context, network, address string) (net.Conn, error) {
			return dialer.DialContext(ctx, network, address)
		},
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			return dialer.NetDialer.DialContext(ctx, network, address)
		},
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
}

// checkAddress accepts an "ip:port" only if the IP is on the public internet.
func checkAddress(address string) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotPublic, err)
	}
	// Azure's host agent has an address that the registries count as public.
	guard := ssrf.New(ssrf.WithDeniedV4Prefixes(netip.MustParsePrefix("168.63.129.16/32")))
	if guard.SafeAddr(target.Addr().Unmap()) != nil {
		return ErrNotPublic
	}
	return nil
}
