package pass

import (
	"net/http"
	"strings"
	"time"
)

const (
	// ourCookies begins the names of both: the pass, and the note for a page that reloads itself.
	ourCookies         = "botbudget_"
	passName, noteName = ourCookies + "pass=", ourCookies + "from="
	// maxChecked bounds the work for a request with many cookies of that name.
	maxChecked = 3
)

// Read returns the first valid pass among a request's Cookie lines, or the zero Pass.
func (o *Office) Read(lines []string, now time.Time) Pass {
	checked := 0
	for _, line := range lines {
		for pair := range strings.SplitSeq(line, ";") {
			text, ours := strings.CutPrefix(strings.TrimSpace(pair), passName)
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

// Without returns the Cookie lines less ours, the note that they had, and whether they had any.
// The other cookies keep their spelling, which net/http's parser would not.
func Without(lines []string) (kept []string, note string, found bool) {
	for _, line := range lines {
		if !strings.Contains(line, ourCookies) {
			kept = append(kept, line)
			continue
		}
		others := make([]string, 0, 8)
		for pair := range strings.SplitSeq(line, ";") {
			switch cookie := strings.TrimSpace(pair); {
			case strings.HasPrefix(cookie, passName):
				found = true
			case strings.HasPrefix(cookie, noteName):
				note, found = cookie[len(noteName):], true
			default:
				others = append(others, pair)
			}
		}
		if rest := strings.TrimSpace(strings.Join(others, ";")); rest != "" {
			kept = append(kept, rest)
		}
	}
	return kept, note, found
}

// SetCookie returns the Set-Cookie field that gives the request's browser a pass.
func SetCookie(r *http.Request, pass string) string {
	return passName + pass + "; Path=/; Max-Age=604800; HttpOnly; SameSite=Lax" + secureFor(r)
}

// SetNote returns the one that has it keep a note for a minute.
func SetNote(r *http.Request, note string) string {
	return noteName + note + "; Path=/; Max-Age=60; HttpOnly; SameSite=Strict" + secureFor(r)
}

func secureFor(r *http.Request) string {
	// A caller that lies about its scheme only keeps its own cookie from itself.
	scheme := strings.ToLower(r.Header.Get("X-Forwarded-Proto"))
	forwarded := strings.ToLower(r.Header.Get("Forwarded"))
	forwardedSecurely := strings.Contains(forwarded, "proto=https") || strings.Contains(forwarded, `proto="https"`)
	if r.TLS != nil || strings.HasPrefix(scheme, "https") || forwardedSecurely {
		return "; Secure"
	}
	return ""
}
