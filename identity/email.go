package identity

import (
	"errors"
	"net/mail"
	"strings"
	"unicode"
)

// The limits of RFC 5321, section 4.5.3.1, in bytes.
const (
	maxEmail      = 254
	maxEmailLocal = 64
)

// CanonicalEmail returns one spelling for all the addresses that are known to
// reach the same mailbox, so that a mailbox can be held to one account or one
// budget. Compare and store the result, but send mail to what was typed.
//
// Case is folded and surrounding spaces are dropped. A plus tag is dropped only
// at gmail.com, googlemail.com, outlook.com, hotmail.com, yahoo.com, icloud.com,
// fastmail.com and proton.me, and dots only at Gmail, because elsewhere they may
// tell two people apart. googlemail.com becomes gmail.com.
//
// The input must be one bare ASCII address of at most 254 bytes, 64 of them
// before the @: no display name, comment, quoting, address literal or line
// break. An international domain goes in its xn-- form. The error never repeats
// the input.
func CanonicalEmail(address string) (string, error) {
	address = strings.Trim(address, " \t")
	if len(address) > maxEmail {
		return "", errors.New("identity: email address is longer than 254 bytes")
	}
	// Folding beyond ASCII would merge strangers: the Kelvin sign lowers to k.
	if strings.ContainsFunc(address, func(r rune) bool { return r > unicode.MaxASCII || unicode.IsControl(r) }) {
		return "", errors.New("identity: email address has a line break or another character outside printable ASCII")
	}
	if parsed, err := mail.ParseAddress(address); err != nil || parsed.Address != address {
		return "", errors.New("identity: email address is not one bare address, such as name@example.com")
	}
	local, domain, _ := strings.Cut(strings.ToLower(address), "@")
	if len(local) > maxEmailLocal {
		return "", errors.New("identity: email address has more than 64 bytes before the @")
	}
	if !strings.Contains(domain, ".") || strings.Trim(domain, "abcdefghijklmnopqrstuvwxyz0123456789-.") != "" {
		return "", errors.New("identity: email address does not end in a domain name, such as example.com")
	}

	switch domain {
	case "gmail.com", "googlemail.com":
		local, _, _ = strings.Cut(local, "+")
		local, domain = strings.ReplaceAll(local, ".", ""), "gmail.com"
	case "outlook.com", "hotmail.com", "yahoo.com", "icloud.com", "fastmail.com", "proton.me":
		local, _, _ = strings.Cut(local, "+")
	}
	if local == "" || strings.HasSuffix(local, ".") {
		return "", errors.New("identity: email address has no valid name before its plus tag")
	}
	return local + "@" + domain, nil
}
