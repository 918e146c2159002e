package profiles_test

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv"
)

// The clock stands still, so the twenty clones and fetches are one burst.
func TestRealGit(t *testing.T) {
	program, root := testenv.Program(t, "git"), t.TempDir()
	git := func(args ...string) {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir = root
		cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0", "no_proxy=127.0.0.1")
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	git("init", "team/app.git")
	git("-C", "team/app.git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "-m", "First")

	var mu sync.Mutex
	var seen []string
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
	_, printed, _ := variants(t, "forge")
	server := httptest.NewServer(start(t, printed, new(testenv.Clock)).Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		seen = append(seen, r.Method+" "+r.RequestURI)
		mu.Unlock()
		if _, _, ok := r.BasicAuth(); !ok {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	})))
	defer server.Close()

	for i := range 20 {
		git("clone", strings.Replace(server.URL, "//", "//ci:x@", 1)+"/team/app.git", strconv.Itoa(i))
		git("-C", strconv.Itoa(i), "fetch")
	}
	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, privateClone, seen[:len(privateClone)])
}
