package pass

import (
	"net/http"
	"strings"
	"time"
)

const (
	cookieName = "botbudget_pass"
	// maxChecked bounds the work for a request with many cookies of that name.
	maxChecked = 3
)

// Read returns the first valid pass among a request's Cookie lines, or the zero Pass.
func (o *Office) Read(lines []string, now time.Time) Pass {
	checked := 0
	for _, line := range lines {
		for pair := range strings.SplitSeq(line, ";") {
			text, ours := cutPass(pair)
			if !ours {
				continue
			}
			p := o.Check(text, now)
			checked++
			if p.ID != "" || checked == maxChecked {
				return p
			}
		}
	}
	return Pass{}
}

// Without returns the Cookie lines less any pass, and whether they had one. The other
// cookies keep their spelling, which net/http's parser would not.
func Without(lines []string) (kept []string, found bool) {
	for _, line := range lines {
		if !strings.Contains(line, cookieName) {
			kept = append(kept, line)
			continue
		}
		others := make([]string, 0, 8)
		for pair := range strings.SplitSeq(line, ";") {
			if _, ours := cutPass(pair); ours {
				found = true
			} else {
				others = append(others, pair)
			}
		}
		if rest := strings.TrimSpace(strings.Join(others, ";")); rest != "" {
			kept = append(kept, rest)
		}
	}
	return kept, found
}

func cutPass(pair string) (text string, ours bool) {
	return strings.CutPrefix(strings.TrimSpace(pair), cookieName+"=")
}

// SetCookie returns the Set-Cookie field that gives the request's browser a pass.
func SetCookie(r *http.Request, pass string) string {
	const attributes = "; Path=/; Max-Age=604800; HttpOnly; SameSite=Lax"
	// A caller that lies about its scheme only keeps its own cookie from itself.
	scheme := strings.ToLower(r.Header.Get("X-Forwarded-Proto"))
	forwarded := strings.ToLower(r.Header.Get("Forwarded"))
	forwardedSecurely := strings.Contains(forwarded, "proto=https") || strings.Contains(forwarded, `proto="https"`)
	if r.TLS != nil || strings.HasPrefix(scheme, "https") || forwardedSecurely {
		return cookieName + "=" + pass + attributes + "; Secure"
	}
	return cookieName + "=" + pass + attributes
}
