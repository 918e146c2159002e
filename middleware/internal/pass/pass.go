// Package pass issues and checks the cookie by which a browser that keeps cookies is
// told from one that does not. It stores nothing, and names nobody.
package pass

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/clientaddr"
	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/memo"
)

const (
	// Delay is how long after its issue a pass begins to count.
	Delay = 2 * time.Second
	// Lifetime is how long after its issue or renewal it counts.
	Lifetime = 7 * 24 * time.Hour

	renewAfter = 24 * time.Hour
	minSecret  = 32
	maxSecrets = 4
)

// A pass is these fields in base64url. The times are Unix milliseconds, big-endian,
// and the last is the HMAC-SHA-256 of signLabel and the others.
const (
	idAt      = 0
	prefixAt  = idAt + 12 // zeros for IPv4
	issuerAt  = prefixAt + 6
	issuedAt  = issuerAt + 12
	renewedAt = issuedAt + 8
	macAt     = renewedAt + 8
	size      = macAt + sha256.Size
)

// noPrefix is how its zeros are spelled.
const noPrefix = "AAAAAAAA"

var signLabel, issuerLabel = []byte("botbudget pass 1\x00"), []byte("botbudget issuer 1\x00")

// A Pass has been checked. The zero Pass is none.
type Pass struct {
	// ID is random. Issuer is a keyed hash of the address that the pass was issued to,
	// after one of its /48 and a dot if it is IPv6.
	ID, Issuer string
	Issued     time.Time
	// Stale reports that it is time to renew the pass.
	Stale bool

	text string
}

// Counts reports whether the holder has waited for long enough.
func (p *Pass) Counts(now time.Time) bool { return p.ID != "" && now.Sub(p.Issued) >= Delay }

// An Office issues passes under its first secret, and accepts those of any. It is safe
// for concurrent use.
type Office struct {
	// given has nil in the place of keeper's.
	given  [][]byte
	keeper *Keeper
	// checked spares a visitor's later requests the check of its signature.
	checked *memo.Table[string, signedPass]
}

// A signedPass has a good signature, though it may have expired.
type signedPass struct {
	pass    Pass
	renewed time.Time
	// kept is what the keeper had then.
	kept *[][]byte
}

// NewOffice records the faults of the secrets, without showing them. It returns nil if
// there are none.
func NewOffice(faults *fault.List, at fault.Path, secrets []string, keeper *Keeper) *Office {
	if len(secrets) == 0 {
		return nil
	}
	if len(secrets) > maxSecrets {
		faults.Add(at, "too long", "list at most "+fault.Number(maxSecrets)+"; two are enough to rotate")
	}
	o := &Office{keeper: keeper, checked: memo.New[string, signedPass](4096)}
	for i, secret := range secrets {
		if secret == Auto {
			o.given = append(o.given, nil)
			continue
		}
		if len(secret) < minSecret {
			faults.Add(at.Index(i), fault.Number(len(secret))+" bytes long", "use at least 32 random bytes, such as from `openssl rand -hex 32`")
		}
		o.given = append(o.given, []byte(secret))
	}
	return o
}

// secrets returns those that are accepted, from the one that signs.
func (o *Office) secrets() [][]byte {
	at := slices.IndexFunc(o.given, isKept)
	if at < 0 {
		return o.given
	}
	return slices.Concat(o.given[:at], *o.keeper.current(), slices.DeleteFunc(slices.Clone(o.given[at:]), isKept))
}

func isKept(secret []byte) bool { return secret == nil }

func mac(secret, label, message []byte) []byte {
	m := hmac.New(sha256.New, secret)
	m.Write(label)
	m.Write(message)
	return m.Sum(nil)
}

// Issue returns a new pass for the caller at addr.
func (o *Office) Issue(addr netip.Addr, now time.Time) string {
	raw := make([]byte, size)
	secret := o.secrets()[0]
	_, _ = rand.Read(raw[idAt:prefixAt]) // it never fails
	if network, ok := clientaddr.Site(addr); ok {
		copy(raw[prefixAt:issuerAt], mac(secret, issuerLabel, network.Addr().AsSlice()[:network.Bits()/8]))
	}
	copy(raw[issuerAt:issuedAt], mac(secret, issuerLabel, []byte(identity.AddressCaller(addr))))
	return o.sign(raw, now, now)
}

// Renew returns the same pass, good for another [Lifetime].
func (o *Office) Renew(p *Pass, now time.Time) string {
	raw, _ := base64.RawURLEncoding.DecodeString(p.text) // Check has decoded it
	return o.sign(raw, p.Issued, now)
}

func (o *Office) sign(raw []byte, issued, renewed time.Time) string {
	binary.BigEndian.PutUint64(raw[issuedAt:], uint64(issued.UnixMilli()))
	binary.BigEndian.PutUint64(raw[renewedAt:], uint64(renewed.UnixMilli()))
	copy(raw[macAt:], mac(o.secrets()[0], signLabel, raw[:macAt]))
	return base64.RawURLEncoding.EncodeToString(raw)
}

// Check returns the zero Pass for one that is forged, expired or misshapen.
func (o *Office) Check(text string, now time.Time) Pass {
	if len(text) != spelled(size) {
		return Pass{}
	}
	signed, found := o.checked.Get(text)
	if kept := o.keeper.current(); !found || signed.kept != kept {
		text = strings.Clone(text) // which lets go of the rest of the header
		signed, found = o.verify(text)
		if !found {
			return Pass{}
		}
		signed.kept = kept
		o.checked.Put(text, signed)
	}
	age := now.Sub(signed.renewed)
	if age >= Lifetime {
		return Pass{}
	}
	p := signed.pass
	p.Stale = p.Stale || age >= renewAfter
	return p
}

func (o *Office) verify(text string) (_ signedPass, ok bool) {
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(raw) != size {
		return signedPass{}, false
	}
	secret := slices.IndexFunc(o.secrets(), func(secret []byte) bool {
		return hmac.Equal(mac(secret, signLabel, raw[:macAt]), raw[macAt:])
	})
	if secret < 0 {
		return signedPass{}, false
	}
	issuer := text[spelled(issuerAt):spelled(issuedAt)]
	if prefix := text[spelled(prefixAt):spelled(issuerAt)]; prefix != noPrefix {
		issuer = prefix + "." + issuer
	}
	p := Pass{ID: text[:spelled(prefixAt)], Issuer: issuer, Issued: timeIn(raw[issuedAt:]), Stale: secret > 0, text: text}
	return signedPass{pass: p, renewed: timeIn(raw[renewedAt:])}, true
}

func timeIn(field []byte) time.Time { return time.UnixMilli(int64(binary.BigEndian.Uint64(field))) }

// PrefixOf returns the part of an Issuer that names an IPv6 /48, or "".
func PrefixOf(issuer string) string { return issuer[:strings.IndexByte(issuer, '.')+1] }

// spelled returns the length in base64 of a multiple of three bytes.
func spelled(bytes int) int { return bytes / 3 * 4 }
