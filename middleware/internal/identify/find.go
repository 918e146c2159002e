package identify

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/clientaddr"
)

// ErrUnknown is wrapped by Find for a name that no caller can have.
var ErrUnknown = errors.New("no such caller")

// cutShort matches the hash that ends the Caller of a long subject.
var cutShort = regexp.MustCompile(`#[0-9a-f]{32}$`)

// Find returns the caller that a person means by name: an Identity's Caller, an
// address, or an account's ID.
func (i *Identifier) Find(name string, now time.Time) (identity.Identity, error) {
	req := identity.Request{HTTP: new(http.Request), Now: now}
	if prefix, ok := clientaddr.ParsePrefix(strings.Trim(strings.TrimPrefix(name, identity.SourceAddress+":"), "[]")); ok {
		if req.Addr = asClient(prefix.Addr()); prefix.Bits() < clientaddr.Metered(req.Addr).Bits()+prefix.Addr().BitLen()-req.Addr.BitLen() {
			return identity.Identity{}, fmt.Errorf("%w: %s is a range; name one address, or deny the range with a guard", ErrUnknown, prefix)
		}
		return identity.Chain{}.Resolve(context.Background(), req), nil
	}
	if name == identity.AddressCaller(netip.Addr{}) {
		return identity.Chain{}.Resolve(context.Background(), req), nil
	}
	source, subject, qualified := strings.Cut(name, ":")
	if !qualified {
		source, subject = identity.SourceAccount, name
	}
	if plain, err := strconv.Unquote(subject); err == nil && subject[0] == '"' {
		subject = plain
	}
	chain := i.chains[allMarks]
	at := slices.IndexFunc(chain, func(l identity.Link) bool { return l.Name == source })
	if at < 0 || subject == "" || source == identity.SourceInternal {
		return identity.Identity{}, fmt.Errorf("%w: %.80q; write an address, or a caller as the decision log has it, such as account:ID", ErrUnknown, name)
	}
	id, err := identity.Identity{Tier: identity.TierAccount, Subject: subject}, error(nil)
	if finder, ok := chain[at].Resolver.(identity.Finder); ok {
		id, err = finder.Find(subject)
	}
	if errors.Is(err, identity.ErrNoMatch) {
		return identity.Identity{}, fmt.Errorf("%w: the %s resolver does not know %.80q", ErrUnknown, source, subject)
	} else if err != nil {
		return identity.Identity{}, err
	}
	id.Source, id.Caller = source, ""
	id = complete(req, id)
	if id.Caller != name && len(name) <= maxCaller && cutShort.MatchString(name) && cutShort.MatchString(id.Caller) {
		return identity.Identity{}, fmt.Errorf("%w: %.80q was cut short for the log; write the name in full", ErrUnknown, name)
	}
	return id, nil
}

// asClient returns the address that a request from addr is metered under, which
// differs behind NAT64.
func asClient(addr netip.Addr) netip.Addr {
	client, _ := clientaddr.New("").Client(&http.Request{RemoteAddr: netip.AddrPortFrom(addr, 1).String()})
	return client
}
