package keyed

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/botbudget/botbudget/internal/bodypool"
	"github.com/botbudget/botbudget/middleware/internal/body"
)

// addBody reads a body in each way that a handler might, whatever its Content-Type.
// A form may come as JSON, since many frameworks put both in one set of parameters.
func (v *values) addBody(r *http.Request, p part, leases *bodypool.Leases) error {
	readings, err := readingsOf(r, leases)
	if err != nil {
		return err
	}
	for _, data := range readings {
		data = bytes.TrimPrefix(data, []byte("\uFEFF"))
		if err := v.addJSON(data, p.name); err != nil {
			return err
		}
		if p.source != fromForm {
			continue
		}
		v.addPairs(string(data), p.name)
		for _, contentType := range r.Header["Content-Type"] {
			if err := v.addMultipart(data, contentType, p.name); err != nil {
				return err
			}
		}
	}
	return nil
}

// readingsOf returns the body as sent and, if it is compressed, as decoded.
func readingsOf(r *http.Request, leases *bodypool.Leases) ([][]byte, error) {
	// After any other error, the handler too gets the bytes that arrived.
	sent, err := body.Peek(r, MaxBody, leases)
	if errors.Is(err, body.ErrTooLarge) || bodypool.Lacks(err) {
		return nil, err
	}
	if len(sent) == 0 {
		return nil, nil
	}
	if types := r.Header["Content-Type"]; len(types) > MaxOwners || !keepsASCII(types) {
		return nil, ErrUnreadable
	}
	switch strings.ToLower(strings.Join(r.Header["Content-Encoding"], ",")) {
	case "", "identity", "utf-8": // some clients put their charset here
		return [][]byte{sent}, nil
	case "gzip", "x-gzip":
		decoded, err := gunzip(sent)
		return [][]byte{sent, decoded}, err
	}
	return nil, ErrUnreadable
}

func gunzip(data []byte) ([]byte, error) {
	z, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, ErrUnreadable
	}
	decoded, err := io.ReadAll(io.LimitReader(z, MaxBody+1))
	switch {
	case len(decoded) > MaxBody:
		return nil, body.ErrTooLarge
	case err != nil:
		return nil, ErrUnreadable
	}
	return decoded, nil
}

var (
	charsetParameter = regexp.MustCompile(`(?i)charset[*0-9]*\s*=[\s"']*([^\s"';,]*)`)
	asciiCharset     = regexp.MustCompile(`(?i)^(utf-?8|(us-)?ascii|iso[-_]?8859-\d+|latin-?1|(windows-|cp)125\d|koi8-.|shift[-_]jis|windows-31j|euc-..|gb(k|2312|18030)|big5)?$`)
)

// keepsASCII reports whether each charset named spells ASCII as ASCII does, which
// UTF-16, UTF-7 and EBCDIC do not.
func keepsASCII(contentTypes []string) bool {
	for _, contentType := range contentTypes {
		for _, match := range charsetParameter.FindAllStringSubmatch(contentType, -1) {
			if !asciiCharset.MatchString(match[1]) {
				return false
			}
		}
	}
	return true
}
