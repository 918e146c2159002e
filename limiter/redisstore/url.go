package redisstore

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/redis/rueidis"
)

const (
	defaultPrefix = "botbudget:"
	maxPrefix     = 128
	serverPort    = "6379"
	sentinelPort  = "26379"

	escapeHint = "in a password, write / ? # @ & % as %2F %3F %23 %40 %26 %25"
)

// A target is what a URL says.
type target struct {
	option rueidis.ClientOption
	prefix string
}

// urlFault makes an error. Nothing from the URL may go into it: one unescaped
// character can move a piece of a password into any other part.
func urlFault(format string, args ...any) error {
	return fmt.Errorf("redisstore: URL: "+format, args...)
}

func parseURL(raw string, tlsConfig *tls.Config) (target, error) {
	raw = strings.TrimSpace(raw)
	scheme, rest, _ := strings.Cut(raw, "://")
	t := target{prefix: defaultPrefix}
	opt := &t.option
	var faults []error
	switch strings.ToLower(scheme) {
	case "redis", "valkey":
		if tlsConfig != nil {
			faults = append(faults, urlFault("Config.TLS is set, so the scheme must be rediss or valkeys"))
		}
	case "rediss", "valkeys":
		opt.TLSConfig = cmp.Or(tlsConfig.Clone(), &tls.Config{MinVersion: tls.VersionTLS12})
		opt.Sentinel.TLSConfig = opt.TLSConfig
	default:
		return target{}, urlFault("it must start with redis://, rediss://, valkey:// or valkeys://")
	}

	u, err := url.Parse(raw)
	hostEnd := strings.IndexAny(rest, "/?")
	if err != nil || strings.Contains(rest, "#") || hostEnd >= 0 && strings.Contains(rest[hostEnd:], "@") {
		return target{}, urlFault("it is not of the form redis://USER:PASSWORD@HOST:PORT/DATABASE?OPTIONS; %s", escapeHint)
	}

	var hasPassword bool
	opt.Username = u.User.Username()
	opt.Password, hasPassword = u.User.Password()
	if opt.Username != "" && !hasPassword {
		faults = append(faults, urlFault("what is before @ could be a user or a password; write USER:PASSWORD@ or :PASSWORD@"))
	}
	if path := strings.Trim(u.Path, "/"); path != "" {
		db, err := strconv.ParseUint(path, 10, 31)
		if err != nil {
			faults = append(faults, urlFault("the path must be a database number, such as /0"))
		}
		opt.SelectDB = int(db)
	}

	opt.InitAddress = []string{u.Host}
	faults = append(faults, t.readOptions(u.RawQuery), t.completeAddresses())
	return t, errors.Join(faults...)
}

// readOptions does not use url.ParseQuery, which turns a password's + into a space.
func (t *target) readOptions(query string) error {
	sentinel := &t.option.Sentinel
	settings := map[string]*string{
		"prefix":            &t.prefix,
		"sentinel_master":   &sentinel.MasterSet,
		"sentinel_username": &sentinel.Username,
		"sentinel_password": &sentinel.Password,
	}
	seen := map[string]bool{}
	var faults []error
	for i, pair := range strings.FieldsFunc(query, func(r rune) bool { return r == '&' }) {
		name, escaped, _ := strings.Cut(pair, "=")
		value, err := url.PathUnescape(escaped)
		switch {
		case name != "addr" && settings[name] == nil:
			faults = append(faults, urlFault("option %d is not addr, prefix, sentinel_master, sentinel_username or sentinel_password; %s", i+1, escapeHint))
		case err != nil:
			faults = append(faults, urlFault("option %s has a bad %% escape; %s", name, escapeHint))
		case value == "":
			faults = append(faults, urlFault("option %s is empty", name))
		case name == "addr":
			t.option.InitAddress = append(t.option.InitAddress, value)
		case seen[name]:
			faults = append(faults, urlFault("option %s is given twice", name))
		default:
			seen[name] = true
			*settings[name] = value
		}
	}
	if sentinel.MasterSet == "" && sentinel.Username+sentinel.Password != "" {
		faults = append(faults, urlFault("sentinel_username and sentinel_password need sentinel_master"))
	}
	if len(t.prefix) > maxPrefix {
		faults = append(faults, urlFault("prefix must have at most %d bytes", maxPrefix))
	}
	return errors.Join(faults...)
}

// completeAddresses checks the addresses and gives each a port.
func (t *target) completeAddresses() error {
	defaultPort := serverPort
	if t.option.Sentinel.MasterSet != "" {
		defaultPort = sentinelPort
	}
	var faults []error
	for i, addr := range t.option.InitAddress {
		if u, err := url.Parse("//" + addr); err == nil && u.Host == addr && u.Hostname() != "" && !strings.Contains(addr, ",") {
			port := cmp.Or(u.Port(), defaultPort)
			if n, err := strconv.ParseUint(port, 10, 16); err == nil && n > 0 {
				t.option.InitAddress[i] = net.JoinHostPort(u.Hostname(), port)
				continue
			}
		}
		faults = append(faults, urlFault("address %d must be one HOST or HOST:PORT, with a port from 1 to 65535; give each further address as an addr option", i+1))
	}
	return errors.Join(faults...)
}
