package users

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// A credential has a value for each of a look-up's headers and then its cookies. Those that
// were not sent are empty.
type credential [maxParts]string

// credentialIn reports false if r has none, or one that is too long.
func (l *lookup) credentialIn(r *http.Request) (c credential, ok bool) {
	for i, name := range l.headers {
		c[i] = plainly(name, r.Header.Get(name))
	}
	for i, name := range l.Cookies {
		c[len(l.headers)+i] = cookieNamed(r, name)
	}
	size := 0
	for _, value := range c {
		size += len(value)
	}
	return c, size > 0 && size <= maxCredential
}

// cookieNamed returns the first such pair as it was sent. Package http would drop or requote some.
func cookieNamed(r *http.Request, name string) string {
	for _, field := range r.Header["Cookie"] {
		for pair := range strings.SplitSeq(field, ";") {
			pair = strings.TrimSpace(pair)
			if sent, value, _ := strings.Cut(pair, "="); sent == name && value != "" {
				return pair
			}
		}
	}
	return ""
}

// plainly gives one spelling to a scheme, which servers read in any case. Each spelling would
// otherwise be a look-up, and perhaps an account.
func plainly(header, value string) string {
	scheme, rest, hasScheme := strings.Cut(value, " ")
	if header != "Authorization" || !hasScheme || scheme == "" {
		return value
	}
	return strings.ToUpper(scheme[:1]) + strings.ToLower(scheme[1:]) + " " + strings.TrimSpace(rest)
}

func (c *credential) digest() digest {
	text := make([]byte, 0, 256)
	for _, value := range c {
		text = append(binary.AppendUvarint(text, uint64(len(value))), value...)
	}
	return sha256.Sum256(text)
}

// name stands for the holder. It is the same for the spellings that servers decode alike.
func (c *credential) name() string {
	var plain credential
	for i, value := range c {
		plain[i] = strings.ReplaceAll(value, `"`, "")
		if decoded, err := url.PathUnescape(plain[i]); err == nil {
			plain[i] = decoded
		}
	}
	sum := plain.digest()
	return hex.EncodeToString(sum[:12])
}

// A shape says which parts of a credential were sent, and under which scheme of Authorization.
// An application may check one scheme, and take any other for a guest's.
type shape struct {
	sent   [maxParts]bool
	scheme string
}

func (l *lookup) shapeOf(c *credential) (s shape) {
	for i, value := range c {
		s.sent[i] = value != ""
	}
	if at := slices.Index(l.headers, "Authorization"); at >= 0 {
		if scheme, _, hasScheme := strings.Cut(c[at], " "); hasScheme {
			s.scheme = scheme + " "
		}
	}
	return s
}

// parts returns each part as a credential of its own.
func (c *credential) parts() (parts []credential) {
	for i, value := range c {
		if value != "" {
			var alone credential
			alone[i] = value
			parts = append(parts, alone)
		}
	}
	return parts
}

// invent returns a credential of the same shape that nobody holds.
func (l *lookup) invent(s shape) (c credential) {
	for i, sent := range s.sent {
		switch {
		case !sent:
		case i >= len(l.headers):
			c[i] = l.Cookies[i-len(l.headers)] + "=" + rand.Text()
		case l.headers[i] == "Authorization":
			c[i] = s.scheme + base64.StdEncoding.EncodeToString([]byte(rand.Text()+":"+rand.Text()[:21])) // fit for Basic too
		default:
			c[i] = rand.Text()
		}
	}
	return c
}
