package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strconv"
	"strings"

	"github.com/botbudget/botbudget/middleware"
)

const costField, tokensField = "Botbudget-Cost", "Botbudget-Tokens"

// A costTransport reports the cost and the tokens that the upstream states, and keeps them from
// the caller. ModifyResponse would not do: it sees neither interim responses nor
// a field that Connection names.
type costTransport struct{ http.RoundTripper }

func (t costTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	// This hook runs before ReverseProxy's, which forwards the fields.
	ctx := httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
		Got1xxResponse: func(_ int, fields textproto.MIMEHeader) error {
			fields.Del(costField)
			fields.Del(tokensField)
			return nil
		},
	})
	res, err := t.RoundTripper.RoundTrip(r.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	takeReports(ctx, res.Header)
	delete(res.Trailer, costField) // their announcements
	delete(res.Trailer, tokensField)
	// An upgrade's body is the connection, which must stay writable.
	if res.StatusCode != http.StatusSwitchingProtocols {
		res.Body = &trailedBody{ReadCloser: res.Body, atEnd: func() { takeReports(ctx, res.Trailer) }}
	}
	return res, nil
}

// A trailedBody calls atEnd once its message's trailers have arrived.
type trailedBody struct {
	io.ReadCloser
	atEnd func()
}

func (b *trailedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		b.atEnd()
	}
	return n, err
}

func takeReports(ctx context.Context, fields http.Header) {
	if cost, ok := takeNumber(fields, costField); ok {
		middleware.ReportCost(ctx, cost)
	}
	if tokens, ok := takeNumber(fields, tokensField); ok {
		middleware.ReportTokens(ctx, tokens)
	}
}

// takeNumber removes a field, and returns its value if that is one run of digits.
func takeNumber(fields http.Header, name string) (n int64, ok bool) {
	values := fields[name]
	delete(fields, name)
	if len(values) != 1 {
		return 0, false
	}
	digits := strings.Trim(values[0], " \t")
	if digits == "" || strings.Trim(digits, "0123456789") != "" {
		return 0, false
	}
	n, _ = strconv.ParseInt(digits, 10, 64) // the maximum if out of range
	return n, true
}
