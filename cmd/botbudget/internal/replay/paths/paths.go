// Package paths says what a logged request target is for.
package paths

import (
	"path"
	"strings"

	"github.com/botbudget/botbudget/internal/asset"
)

// maxLiteral is the longest path that a rule may name.
const maxLiteral = 100

// Clean returns the path of a target as a server would route it.
func Clean(target string) string {
	p, _, _ := strings.Cut(target, "?")
	if _, rest, absolute := strings.Cut(p, "://"); absolute && p[0] != '/' {
		_, p, _ = strings.Cut(rest, "/")
		p = "/" + p
	}
	return path.Clean(p)
}

// IsAsset reports whether a browser would fetch the target to draw a page.
func IsAsset(target string) bool {
	p, _, _ := strings.Cut(target, "?")
	return asset.KindOf(p) == asset.Common
}

// IsXMLRPC reports whether a clean path is WordPress's API, which takes a
// password with each call and which no browser posts to.
func IsXMLRPC(p string) bool { return strings.EqualFold(path.Base(p), "xmlrpc.php") }

// FailsWith200 reports whether a clean path is known to answer a wrong password with 200.
func FailsWith200(p string) bool {
	return IsXMLRPC(p) || strings.EqualFold(path.Base(p), "wp-login.php")
}

// IsLogin reports whether a clean path is named as those that check passwords are.
func IsLogin(p string) bool {
	name := strings.ToLower(path.Base(p))
	switch strings.TrimSuffix(name, path.Ext(name)) {
	case "login", "log-in", "log_in", "logon", "signin", "sign-in", "sign_in", "session", "sessions", "authenticate", "login_check":
		return true
	}
	return FailsWith200(p)
}

// IsLiteral reports whether a path is short and means only itself, in a glob, in
// YAML and on a terminal.
func IsLiteral(p string) bool {
	return len(p) <= maxLiteral && strings.HasPrefix(p, "/") && !strings.ContainsFunc(p, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("/._~-", r)
	})
}

// Other is the section of paths that no glob can safely name.
const Other = "other paths"

// Section returns a glob for the part of the site that a target is in: its first
// segment, or a view of a forge's repositories. It may share memory with target.
func Section(target string) string {
	p := Clean(target)
	first, rest, deep := strings.Cut(strings.TrimPrefix(p, "/"), "/")
	_, rest, _ = strings.Cut(rest, "/")
	switch view, _, more := strings.Cut(rest, "/"); view {
	case "blame", "commit", "commits", "compare", "blob", "tree", "raw", "archive":
		if more {
			return "/*/*/" + view + "/**"
		}
	}
	switch top := p[:min(len(first)+1, len(p))]; {
	case !IsLiteral(top):
		return Other
	case deep:
		return top + "/**"
	default:
		return top
	}
}
