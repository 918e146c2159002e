package route

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/fault"
)

func TestReadingsCompose(t *testing.T) {
	table, costly := Table{Unmatched: &Route{}}, &Route{Cost: 4}
	table.Add(new(fault.List), nil, costly, []string{"POST /login", "/v1/{org}/runScan"})
	table.Seal()
	for _, p := range []string{
		"/login;a%2Fb", "/login;a%5Cb", "/login;a%252Fb", "/x/..;a%2Fb/login", "/login.json;a%2Fb",
		"/v1/a%2Fb/runScan;x", "/v1/a%2Fb/runScan.json", "/v1/a%5Cb/runScan.json", "/v1/a%2Fb/RUNSCAN.json;x",
		"/v1/a%252Fb/runScan;x", "/v1/a%2Fb/./runScan",
	} {
		r := httptest.NewRequest(http.MethodPost, p, nil)
		target := TargetOf(r)
		assert.Same(t, costly, table.Find(r, &target, identity.KindTool, nil, nil).Route, p)
	}
}

func TestAChallengeIsOneTokenAndNoQuery(t *testing.T) {
	for token, want := range map[string]bool{"aZ0-_": true, "": false, "a/b": false, "a.php": false, "%252e%252e%252fa": false, "a?page=5": false} {
		assert.Equal(t, want, isChallenge(httptest.NewRequest(http.MethodGet, acmePrefix+token, nil).URL), token)
	}
}

func FuzzAPlainPathHasOneReading(f *testing.F) {
	for _, p := range []string{"/", "/a-b/c.css", "/a./b", "/a/.b", "/a;b", "/a.", "//a", "a", "/a b", `/a\b`} {
		f.Add(p)
	}
	f.Fuzz(func(t *testing.T, p string) {
		if isPlain(p) {
			assert.True(t, isCanonical(p) && !mayReadLoosely(p))
		}
	})
}
