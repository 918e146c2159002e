package keyed

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"regexp"
	"strings"
)

var nameParameter = regexp.MustCompile(`(?i)\bname\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s;]*))`)

// addMultipart reads data if contentType says that it is multipart. Parsers differ
// on malformed ones, so those are unreadable.
func (v *values) addMultipart(data []byte, contentType, name string) error {
	if !strings.HasPrefix(strings.ToLower(strings.TrimSpace(contentType)), "multipart/") {
		return nil
	}
	_, params, err := mime.ParseMediaType(contentType)
	boundary := params["boundary"]
	mentions := func(s string) int { return strings.Count(strings.ToLower(s), "boundary") }
	if err != nil || boundary == "" || mentions(contentType) != 1+mentions(boundary) || strings.ContainsAny(contentType, `*\`) {
		return ErrUnreadable
	}
	delimiters := bytes.Count(data, []byte("--"+boundary))
	if delimiters == 0 {
		return nil
	}
	parts := multipart.NewReader(bytes.NewReader(data), boundary)
	for ; ; delimiters-- {
		p, err := parts.NextRawPart()
		// A delimiter left over could start a part for a laxer parser.
		if errors.Is(err, io.EOF) && delimiters == 1 {
			return nil
		}
		if err != nil {
			return ErrUnreadable
		}
		if !isNamed(p, name) {
			continue
		}
		value, err := io.ReadAll(p)
		if err != nil || !isPlain(p) {
			return ErrUnreadable
		}
		v.add(string(value))
	}
}

// isNamed reports whether any reading of a part's header gives it the name.
func isNamed(p *multipart.Part, name string) bool {
	for _, disposition := range p.Header["Content-Disposition"] {
		if _, params, err := mime.ParseMediaType(disposition); err == nil && readsAs(params["name"], name) {
			return true
		}
		for _, match := range nameParameter.FindAllStringSubmatch(disposition, -1) {
			if readsAs(unescape(strings.ReplaceAll(match[1]+match[2]+match[3], `\`, "")), name) {
				return true
			}
		}
	}
	return false
}

// isPlain reports whether a part's bytes are its value.
func isPlain(p *multipart.Part) bool {
	switch strings.ToLower(strings.Join(p.Header["Content-Transfer-Encoding"], ",")) {
	case "", "7bit", "8bit", "binary":
		return keepsASCII(p.Header["Content-Type"])
	}
	return false
}
