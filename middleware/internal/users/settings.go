package users

import (
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/botbudget/botbudget/middleware/internal/fault"
)

// An Issuer is documented as middleware.JWTIssuer.
type Issuer struct {
	Issuer, Audience, JWKSURL string
	TierClaim, OrgClaim       string
}

// A Lookup is documented as middleware.AccountLookup.
type Lookup struct {
	URL              string
	Headers, Cookies []string
	TTL              time.Duration
	Fields           Fields
}

// Fields is documented as middleware.LookupFields.
type Fields struct{ ID, Tier, Org, Quotas, BillingDay string }

// maxParts bounds the headers and cookies of one look-up.
const maxParts = 8

// CheckIssuer records the faults of one that is at the given path. It is no method, since
// package middleware exports the type.
func CheckIssuer(faults *fault.List, at fault.Path, i *Issuer) {
	if i.Issuer == "" || strings.Contains(i.Issuer, "@") {
		faults.Add(at.Field("Issuer"), fault.Text(i.Issuer), `give the tokens' "iss" exactly, such as https://auth.example.com, with no "@"`)
	}
	if i.Audience == "" {
		faults.Add(at.Field("Audience"), "empty", `give the "aud" of tokens that are meant for this service, such as its URL`)
	}
	checkURL(faults, at.Field("JWKSURL"), i.JWKSURL, `give the "jwks_uri" that the issuer publishes`)
}

// CheckLookup is CheckIssuer for a Lookup.
func CheckLookup(faults *fault.List, at fault.Path, l *Lookup) {
	checkURL(faults, at.Field("URL"), l.URL, "give an address of the application that answers 2xx only to a user who is signed in")
	if parts := len(l.Headers) + len(l.Cookies); parts == 0 || parts > maxParts {
		faults.Add(at, "a look-up with "+fault.Number(parts)+" headers and cookies", "name from 1 to 8 that carry a credential")
	}
	for i, name := range l.Headers {
		if !httpguts.ValidHeaderFieldName(name) || strings.EqualFold(name, "Cookie") {
			faults.Add(at.Field("Headers").Index(i), fault.Text(name), "name one header, such as Authorization; name cookies under cookies")
		}
	}
	for i, name := range l.Cookies {
		if !httpguts.ValidHeaderFieldName(name) {
			faults.Add(at.Field("Cookies").Index(i), fault.Text(name), "name one cookie, such as session")
		}
	}
	if l.TTL != 0 && (l.TTL < time.Second || l.TTL > 24*time.Hour) {
		faults.Add(at.Field("TTL"), l.TTL.String(), "use 1s to 24h, or leave it out for 5m")
	}
}

// checkURL does not quote the URL, which may hold a secret.
func checkURL(faults *fault.List, at fault.Path, text, remedy string) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil {
		faults.Add(at, "no http or https URL without a user name", remedy)
	}
}
