package configfile

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware"
)

func TestTheWebsiteGuidesPolicyAndPage(t *testing.T) {
	guide, err := os.ReadFile("../../docs/website.md")
	require.NoError(t, err)
	snippet := func(language string) string {
		return string(regexp.MustCompile("(?s)```" + language + "\\s(.*?)```").FindSubmatch(guide)[1])
	}
	page := filepath.Join(t.TempDir(), "busy.html")
	require.NoError(t, os.WriteFile(page, []byte(snippet("html")), 0o600))
	cfg, faults := load(t, snippet("yaml")+"refusal_page: '"+page+"'\n")
	require.Empty(t, faults)
	now := time.Now()
	cfg.Mode, cfg.Capacity.Wait, cfg.Now = middleware.Enforce, new(time.Duration(0)), func() time.Time { return now }
	m, err := middleware.New(cfg)
	require.NoError(t, err)
	defer m.Close()

	request := func(host int, target, cookie string) *http.Request {
		r := httptest.NewRequest(http.MethodGet, target, nil)
		r.RemoteAddr = "192.0.2." + strconv.Itoa(host) + ":1"
		r.Header = http.Header{"User-Agent": {"Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"}, "Accept": {"text/html"}, "Cookie": {cookie}}
		return r
	}
	site := m.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") }))
	open := func(target, cookie string) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		site.ServeHTTP(w, request(200, target, cookie))
		return w
	}
	const blame = "/ann/site/blame/main/README.md"
	assert.Equal(t, http.StatusForbidden, open(blame, "").Code, "the gate holds while there is room")

	for host := range 100 {
		defer m.Admit(request(host, "/", "")).Done(middleware.Answer{})
	}

	newcomer := open("/", "")
	assert.Equal(t, http.StatusServiceUnavailable, newcomer.Code)
	assert.Contains(t, newcomer.Body.String(), "One moment · Example Forge")

	pass, _, _ := strings.Cut(newcomer.Header().Get("Set-Cookie"), ";")
	now = now.Add(2 * time.Second)
	assert.Equal(t, http.StatusOK, open("/", pass).Code)
	assert.Equal(t, http.StatusOK, open(blame, pass).Code)
}
