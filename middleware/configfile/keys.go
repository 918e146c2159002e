package configfile

import (
	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// These tables are the whole schema. A key is one line here and one row in
// docs/configuration.md. Readers check a value's form only: its range is for
// Config.Validate, so that Go and YAML are held to the same rules.

func configKeys(c *middleware.Config) []field {
	return []field{
		key("Mode", &c.Mode, text),
		key("Origins", &c.Origins, list(text[string])),
		key("TrustedProxies", &c.TrustedProxies, list(text[string])),
		key("ClientIPHeader", &c.ClientIPHeader, text),
		key("Signatures", &c.Signatures, object(signatureKeys)),
		key("Tiers", &c.Tiers, mapOf[identity.Tier](object(tierKeys))),
		key("StoreTimeout", &c.StoreTimeout, duration),
		key("StoreFallback", &c.StoreFallback, text),
		key("MaxCallers", &c.MaxCallers, integer),
		key("LegacyHeaders", &c.LegacyHeaders, boolean),
		key("XHeaders", &c.XHeaders, boolean),
		key("SignupURL", &c.SignupURL, text),
	}
}

func signatureKeys(s *middleware.Signatures) []field {
	return []field{
		key("Operators", &s.Operators, list(object(operatorKeys))),
		key("MaxLifetime", &s.MaxLifetime, duration),
		key("PinnedOnly", &s.PinnedOnly, boolean),
		key("InsecureAllowPrivate", &s.InsecureAllowPrivate, boolean),
		key("InsecureTestKeys", &s.InsecureTestKeys, boolean),
	}
}

func operatorKeys(o *identity.Operator) []field {
	return []field{
		key("URL", &o.URL, text),
		key("Tier", &o.Tier, text),
		key("Keys", &o.Keys, keysFile).named("keys_file"),
	}
}

func tierKeys(t *middleware.Tier) []field {
	return []field{
		key("Limits", &t.Limits, list(object(limitKeys))),
		key("Unmetered", &t.Unmetered, boolean),
	}
}

func limitKeys(l *middleware.Limit) []field {
	return []field{
		key("Name", &l.Name, text),
		key("Quota", &l.Quota, integer),
		key("Window", &l.Window, duration),
		key("Per", &l.Per, text),
		key("Unit", &l.Unit, text),
		key("Block", &l.Block, duration),
	}
}
