//go:build unix

package browser_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/middleware"
)

const noIcon = `<!doctype html><link rel="icon" href="data:,">`

// serveOneAMinute puts app behind a budget of one request a minute, and returns its URL.
func serveOneAMinute(t *testing.T, clock *testenv.Clock, app http.Handler) string {
	m, err := middleware.New(middleware.Config{
		Mode: middleware.Enforce, Now: clock.Now, Logger: slog.New(slog.DiscardHandler),
		Crawlers: middleware.Crawlers{Disabled: true},
		Tiers: map[identity.Tier]middleware.Tier{
			identity.TierAnonymous: {Limits: []middleware.Limit{{Name: "minute", Quota: 1, Window: time.Minute}}},
		},
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, m.Close()) })
	server := httptest.NewServer(m.Handler(app))
	t.Cleanup(server.Close)
	return server.URL
}

// serveElsewhere serves one page from another site, and returns its URL.
func serveElsewhere(t *testing.T, html string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, html) }))
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "127.0.0.1", "elsewhere.test", 1)
}

func form(action string) string {
	return noIcon + `<form method="post" enctype="multipart/form-data" action="` + action + `">
		<textarea name="text"></textarea><input type="password" name="secret"><input type="file" name="file"><button>Save</button></form>`
}

// A post is what a wiki was sent.
type post struct{ text, secret, file, site, cookie string }

// wiki has a form that is never stored, and redirects after it.
func wiki(posts chan<- post) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /edit", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Set-Cookie", "session=1; SameSite=Strict")
		_, _ = io.WriteString(w, form("/save"))
	})
	mux.HandleFunc("POST /save", func(w http.ResponseWriter, r *http.Request) {
		var content []byte
		if file, _, err := r.FormFile("file"); err == nil {
			content, _ = io.ReadAll(file)
		}
		posts <- post{r.FormValue("text"), r.FormValue("secret"), string(content), r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Cookie")}
		http.Redirect(w, r, "/saved", http.StatusSeeOther)
	})
	mux.HandleFunc("GET /saved", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, noIcon+"<h1>Saved</h1>") })
	return mux
}

// fillAndSend fills in each field of the form, and presses its button.
func (b *tab) fillAndSend() {
	upload := filepath.Join(b.t.TempDir(), "notes.txt")
	require.NoError(b.t, os.WriteFile(upload, []byte("my notes"), 0o600))
	var input struct{ Result struct{ ObjectID string } }
	b.call("Runtime.evaluate", params{"expression": "document.forms[0].file"}, &input)
	b.call("DOM.setFileInputFiles", params{"objectId": input.Result.ObjectID, "files": []string{upload}}, nil)
	b.load("Runtime.evaluate", params{"userGesture": true, "expression": `f = document.forms[0];
		f.text.value = "An hour's work"; f.secret.value = "hunter2"; f.querySelector("button").click()`})
}

func (b *tab) text() string { return b.evaluate("document.body.innerText") }

func TestTheAdviceAfterARefusedFormLosesNothingAndSavesOnce(t *testing.T) {
	var clock testenv.Clock
	posts := make(chan post, 8)
	site, b := serveOneAMinute(t, &clock, wiki(posts)), openTab(t, settings{cookies: true})
	b.open(site + "/edit")
	b.fillAndSend()
	require.Contains(t, b.text(), "Wait 60 seconds, then use your browser's Reload button")

	b.load("Page.reload", params{}) // too early, which must lose nothing either
	require.Empty(t, posts)
	clock.Step(time.Minute)
	b.load("Page.reload", params{})
	require.Len(t, posts, 1)
	assert.Equal(t, post{"An hour's work", "hunter2", "my notes", "same-origin", "session=1"}, <-posts)

	require.Contains(t, b.text(), "do not send it again", "the redirect is refused")
	assert.NotContains(t, b.text(), "not saved")
	clock.Step(time.Minute)
	b.load("Page.reload", params{})
	assert.Equal(t, "Saved", b.text())
	assert.Empty(t, posts)
}

func TestAFormFromAnotherSiteIsStillFromThereAfterTheAdvice(t *testing.T) {
	var clock testenv.Clock
	posts := make(chan post, 8)
	site, b := serveOneAMinute(t, &clock, wiki(posts)), openTab(t, settings{cookies: true})
	b.open(site + "/edit")
	b.open(serveElsewhere(t, form(site+"/save")))
	b.fillAndSend()
	require.Contains(t, b.text(), "Reload button")

	clock.Step(time.Minute)
	b.load("Page.reload", params{})
	require.Len(t, posts, 1)
	assert.Equal(t, post{"An hour's work", "hunter2", "my notes", "cross-site", ""}, <-posts)
}
