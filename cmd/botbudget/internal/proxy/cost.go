package proxy

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"

	"github.com/botbudget/botbudget/internal/upstream"
)

// A costTransport reports the cost and the tokens that the upstream states, and keeps them from
// the caller. ModifyResponse would not do: it sees neither interim responses nor
// a field that Connection names.
type costTransport struct{ http.RoundTripper }

func (t costTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	// This hook runs before ReverseProxy's, which forwards the fields.
	ctx := httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
		Got1xxResponse: func(_ int, fields textproto.MIMEHeader) error {
			upstream.DropReports(http.Header(fields))
			return nil
		},
	})
	res, err := t.RoundTripper.RoundTrip(r.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	upstream.TakeReports(ctx, res.Header)
	upstream.DropReports(res.Trailer) // their announcements
	// An upgrade's body is the connection, which must stay writable.
	if res.StatusCode != http.StatusSwitchingProtocols {
		res.Body = &trailedBody{ReadCloser: res.Body, atEnd: func() { upstream.TakeReports(ctx, res.Trailer) }}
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
