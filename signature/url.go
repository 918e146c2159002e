package signature

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// NormalizeAgent returns the identity of the signer whose key directory is at
// rawURL: the URL without query or fragment, normalised as in RFC 3986, sections
// 6.2.2 and 6.2.3. A bare origin stands for its well-known directory. The URL
// must be https, in ASCII, without user information, and at most 512 bytes.
func NormalizeAgent(rawURL string) (string, error) {
	agent, _, err := splitAgent(rawURL)
	return agent, err
}

// splitAgent returns the identity and the query, with its "?", of an agent's URL.
func splitAgent(rawURL string) (agent, query string, err error) {
	if len(rawURL) > maxAgentBytes {
		return "", "", fmt.Errorf("the agent URL is longer than %d bytes", maxAgentBytes)
	}
	o, rest, err := cutOrigin(rawURL)
	if err == nil && o.scheme != "https" {
		err = errors.New("must begin with https://")
	}
	if err != nil {
		return "", "", fmt.Errorf("the agent URL %.80q %w", rawURL, err)
	}
	path, _, _ := strings.Cut(rest, "#")
	if i := strings.IndexByte(path, '?'); i >= 0 {
		path, query = path[:i], path[i:]
	}
	if path != "" && path != WellKnownPath {
		if path, err = normalizePath(path); err != nil {
			return "", "", fmt.Errorf("the agent URL %.80q %w", rawURL, err)
		}
	}
	if path == "" || path == "/" {
		path = WellKnownPath
	}
	agent = "https://" + o.authority + path
	if len(agent) > maxAgentBytes {
		return "", "", fmt.Errorf("the agent URL is longer than %d bytes once normalised", maxAgentBytes)
	}
	return agent, query, nil
}

// NormalizeOrigin returns an http or https origin in lower case and without its
// default port. A lone "/" is dropped; any other path is an error.
func NormalizeOrigin(rawURL string) (string, error) {
	o, err := parseOrigin(rawURL)
	if err != nil {
		return "", err
	}
	return o.scheme + "://" + o.authority, nil
}

// An origin is a scheme and an authority, both normalised.
type origin struct{ scheme, authority string }

func parseOrigin(rawURL string) (origin, error) {
	o, rest, err := cutOrigin(rawURL)
	if err == nil && rest != "" && rest != "/" {
		err = errors.New("must end after the host and port, as in https://api.example.com")
	}
	if err != nil {
		return origin{}, fmt.Errorf("the origin %.80q %w", rawURL, err)
	}
	return o, nil
}

// cutOrigin splits a URL after its authority. Errors read on from the URL.
func cutOrigin(rawURL string) (o origin, rest string, err error) {
	for i := range len(rawURL) {
		if rawURL[i] <= ' ' || rawURL[i] > '~' {
			return o, "", errors.New("must be ASCII without spaces; write an international host as xn--")
		}
	}
	scheme, authority, ok := strings.Cut(rawURL, "://")
	if o.scheme = strings.ToLower(scheme); !ok || o.scheme != "https" && o.scheme != "http" {
		return o, "", errors.New("must begin with its scheme, such as https://")
	}
	if i := strings.IndexAny(authority, "/?#"); i >= 0 {
		authority, rest = authority[:i], authority[i:]
	}
	if strings.Contains(authority, "@") {
		return o, "", errors.New("must not hold a user name or password")
	}
	host, port := strings.ToLower(authority), ""
	if i := strings.LastIndexByte(host, ':'); i > strings.LastIndexByte(host, ']') {
		host, port = host[:i], host[i+1:]
	}
	if host, ok = normalizeHost(host); !ok {
		return o, "", errors.New("must name one valid host, with no wildcard")
	}
	if port != "" {
		n, err := strconv.ParseUint(port, 10, 16)
		if err != nil || n == 0 {
			return o, "", errors.New("must have a port from 1 to 65535, or none")
		}
		host += ":" + strconv.FormatUint(n, 10)
	}
	o.authority = normalizeAuthority(o.scheme, host)
	return o, rest, nil
}

func normalizeHost(host string) (string, bool) {
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		addr, err := netip.ParseAddr(host[1 : len(host)-1])
		return "[" + addr.String() + "]", err == nil && addr.Is6() && addr.Zone() == ""
	}
	host = strings.TrimSuffix(host, ".")
	for i := range len(host) {
		if !isUnreserved(host[i]) || host[i] == '~' {
			return "", false
		}
	}
	return host, host != "" && len(host) <= 253 && host[0] != '.' && host[len(host)-1] != '.' && !strings.Contains(host, "..")
}

// normalizeAuthority gives the value of @authority (RFC 9421, section 2.2.3).
func normalizeAuthority(scheme, host string) string {
	host = strings.TrimSuffix(strings.ToLower(host), ":")
	if scheme == "http" {
		return strings.TrimSuffix(host, ":80")
	}
	return strings.TrimSuffix(host, ":443")
}

// normalizePath gives each escape one spelling and removes dot segments.
// Unlike path.Clean it keeps empty segments and a trailing slash.
func normalizePath(path string) (string, error) {
	var b []byte
	for i := 0; i < len(path); i++ {
		c := path[i]
		literal := strings.IndexByte("/!$&'()*+,;=:@", c) >= 0
		if c == '%' {
			var ok bool
			if c, ok = escapeAt(path, i); !ok {
				return "", errors.New("has a malformed percent escape")
			}
			i += 2
		}
		if literal || isUnreserved(c) {
			b = append(b, c)
		} else {
			b = appendEscape(b, c)
		}
	}
	var kept []string
	segments := strings.Split(string(b[1:]), "/")
	for i, segment := range segments {
		if segment != "." && segment != ".." {
			kept = append(kept, segment)
			continue
		}
		if segment == ".." && len(kept) > 0 {
			kept = kept[:len(kept)-1]
		}
		if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	return "/" + strings.Join(kept, "/"), nil
}

// escapeAt decodes the percent escape that begins at s[i].
func escapeAt(s string, i int) (byte, bool) {
	if i+2 >= len(s) {
		return 0, false
	}
	n, err := strconv.ParseUint(s[i+1:i+3], 16, 8)
	return byte(n), err == nil
}

func appendEscape(b []byte, c byte) []byte {
	const digits = "0123456789ABCDEF"
	return append(b, '%', digits[c>>4], digits[c&15])
}

func isUnreserved(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' ||
		c == '-' || c == '.' || c == '_' || c == '~'
}
