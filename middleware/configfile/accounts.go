package configfile

import (
	"cmp"
	"crypto/sha256"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/internal/fault"
)

// accountTable is a fixed list of API keys, for a proxy that has no application
// to ask.
type accountTable struct {
	header string
	keys   []accountKey
	middleware.Accounts
}

type accountKey struct {
	middleware.Account
	digest digest
	quotas map[string]int64
}

func accountTableKeys(t *accountTable) []field {
	return []field{
		key("Keys", &t.keys, list(object(accountKeyKeys))),
		key("Header", &t.header, headerName),
		key("JWT", &t.JWT, list(object(issuerKeys))),
		key("Lookup", &t.Lookup, list(object(lookupKeys))),
	}
}

func issuerKeys(i *middleware.JWTIssuer) []field {
	return []field{
		key("Issuer", &i.Issuer, text),
		key("Audience", &i.Audience, text),
		key("JWKSURL", &i.JWKSURL, text).named("jwks_url"),
		key("TierClaim", &i.TierClaim, text),
		key("OrgClaim", &i.OrgClaim, text),
	}
}

func lookupKeys(l *middleware.AccountLookup) []field {
	return []field{
		key("URL", &l.URL, text),
		key("Headers", &l.Headers, list(text[string])),
		key("Cookies", &l.Cookies, list(text[string])),
		key("TTL", &l.TTL, duration),
		key("Fields", &l.Fields, object(lookupFieldKeys)),
	}
}

func lookupFieldKeys(f *middleware.LookupFields) []field {
	return []field{
		key("ID", &f.ID, text),
		key("Tier", &f.Tier, text),
		key("Org", &f.Org, text),
		key("Quotas", &f.Quotas, text),
		key("BillingDay", &f.BillingDay, text),
	}
}

func accountKeyKeys(k *accountKey) []field {
	return []field{
		key("ID", &k.ID, text),
		key("Tier", &k.Tier, text),
		key("Org", &k.Org, text),
		key("Quotas", &k.quotas, quotas),
		key("BillingDay", &k.BillingDay, billingDay),
		key("Secret", &k.digest, secretDigest),
	}
}

func headerName(v value) (string, bool) {
	name, ok := text[string](v)
	return name, ok && (httpguts.ValidHeaderFieldName(name) || v.fail("name one header, such as X-Api-Key"))
}

// accounts reads the table into a Config.Account, and sets cfg.AccountByID and cfg.Accounts. Limits
// may be defined further down the file, so the entries are checked once
// all of it is read.
func accounts(cfg *middleware.Config) reader[func(*http.Request) (middleware.Account, error)] {
	return func(v value) (func(*http.Request) (middleware.Account, error), bool) {
		table, ok := object(accountTableKeys)(v)
		cfg.Accounts = table.Accounts
		if table.keys == nil && len(table.JWT)+len(table.Lookup) > 0 {
			return nil, ok
		}
		at, byID := v.path.Field("Keys"), table.byID()
		v.d.laterChecks = append(v.d.laterChecks,
			func() error { return table.check(at, cfg) },
			func() error { return table.checkOverrides(at, byID, cfg) })
		cfg.AccountByID = func(id string) (middleware.Account, error) { return byID[id], nil }

		// Looking up a digest tells a caller nothing by how long it takes.
		byDigest := make(map[digest]middleware.Account, len(table.keys))
		for _, k := range table.keys {
			account := byID[k.ID]
			account.Tier = k.Tier
			byDigest[k.digest] = account
		}
		header := cmp.Or(table.header, "Authorization")
		return func(r *http.Request) (middleware.Account, error) {
			sent := r.Header.Get(header)
			if scheme, token, _ := strings.Cut(sent, " "); strings.EqualFold(scheme, "Bearer") {
				sent = strings.TrimSpace(token)
			}
			if sent == "" {
				return middleware.Account{}, nil
			}
			return byDigest[sha256.Sum256([]byte(sent))], nil
		}, ok
	}
}

func (t accountTable) check(at fault.Path, cfg *middleware.Config) error {
	var faults fault.List
	seen := map[digest]bool{}
	for i, k := range t.keys {
		at := at.Index(i)
		if k.ID == "" {
			faults.Add(at.Field("ID"), "empty", "name the account; several keys may share a name, and with it a budget")
		}
		switch _, defined := cfg.Tiers[k.Tier]; k.Tier {
		case "", identity.TierInternal, identity.TierAccount, identity.TierSigned, identity.TierCrawler, identity.TierAnonymous:
		default:
			if !defined && !isForPasses(cfg, k.Tier) {
				faults.Add(at.Field("Tier"), fault.Text(k.Tier), "use a built-in tier, or define this one under tiers")
			}
		}
		if k.digest == (digest{}) {
			faults.Add(at.Field("Secret"), "empty", "write {env: NAME} or {file: PATH}")
		} else if seen[k.digest] {
			faults.Add(at.Field("Secret"), "the same as an earlier key's", "give each key a secret of its own")
		}
		seen[k.digest] = true
	}
	return faults.Err()
}

// isForPasses reports whether tier is the built-in visitor tier, not a policy's own.
func isForPasses(cfg *middleware.Config, tier identity.Tier) bool {
	return tier == identity.TierVisitor && len(cfg.VisitorSecrets) > 0
}
