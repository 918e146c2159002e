package forwardauth

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv"
)

const root = "../../../.."

// Without a master there is one process to stop, and it keeps the test's user.
const nginxMain = `
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
	access_log off;
	client_body_temp_path body;
	proxy_temp_path proxy;
	fastcgi_temp_path fastcgi;
	uwsgi_temp_path uwsgi;
	scgi_temp_path scgi;
	underscores_in_headers on;
	include site.conf;
}
`

// nginxLocations are as a site with PHP has them: the request is redirected inside nginx.
const nginxLocations = `
	location /pretty { include botbudget-location.conf; try_files /none /index.php; }
	location /private { include botbudget-location.conf; deny all; }
	location / {`

func freeAddr(t *testing.T) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer l.Close()
	return l.Addr().String()
}

// A front is a real proxy that runs the files in deploy, on other ports.
type front struct {
	t      *testing.T
	url    string
	client *http.Client
}

func startFront(t *testing.T, name string, auth, app net.Addr) *front {
	t.Helper()
	program, dir, addr := testenv.Program(t, name), t.TempDir(), freeAddr(t)
	edit := strings.NewReplacer(
		":8080", strings.TrimPrefix(addr, "127.0.0.1"), "127.0.0.1:8181", auth.String(), "127.0.0.1:3000", app.String(), "127.0.0.1:8182", freeAddr(t),
		"\tservers {", "\tadmin off\n\tauto_https off\n\tservers {", "    location / {", nginxLocations,
	)
	files, err := filepath.Glob(filepath.Join(root, "deploy", name, "*"))
	require.NoError(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, filepath.Base(file)), []byte(edit.Replace(string(text))), 0o600))
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(nginxMain), 0o600))
	cmd := exec.CommandContext(t.Context(), program, map[string][]string{
		"nginx":   {"-p", dir, "-c", filepath.Join(dir, "nginx.conf"), "-e", "stderr"},
		"caddy":   {"run", "--config", "Caddyfile"},
		"traefik": {"--configFile=traefik.yml"},
	}[name]...)
	cmd.Dir, cmd.Env, cmd.Stdout = dir, []string{"HOME=" + dir}, t.Output()
	cmd.Stderr = cmd.Stdout
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })

	// The caller's address is not the proxy's, so that mixing them up shows.
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}
	f := &front{t, "http://" + addr, &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext}, Timeout: 20 * time.Second}}
	f.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	require.Eventually(t, func() bool {
		res, err := f.client.Get(f.url + "/robots.txt")
		return err == nil && res.Body.Close() == nil && res.StatusCode == http.StatusOK
	}, 20*time.Second, 20*time.Millisecond)
	return f
}

type reply struct {
	status int
	fields http.Header
	body   string
}

// request keeps the spelling of fields, which has names and values in turn.
func (f *front) request(method, target string, fields ...string) *http.Request {
	var body io.Reader
	if method == http.MethodPost {
		body = strings.NewReader("sent")
	}
	r, err := http.NewRequestWithContext(f.t.Context(), method, f.url+target, body)
	require.NoError(f.t, err)
	r.Host = "example.com"
	for i := 0; i < len(fields); i += 2 {
		r.Header[fields[i]] = []string{fields[i+1]}
	}
	return r
}

func (f *front) send(r *http.Request) reply {
	f.t.Helper()
	res, err := f.client.Do(r)
	require.NoError(f.t, err)
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	require.NoError(f.t, err)
	return reply{res.StatusCode, res.Header, string(body)}
}

func (f *front) do(method, target string, fields ...string) reply {
	f.t.Helper()
	return f.send(f.request(method, target, fields...))
}
