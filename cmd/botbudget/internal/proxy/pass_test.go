package proxy_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/proxy"
	"github.com/botbudget/botbudget/middleware"
)

func TestUpstreamSeesAVisitorButNotItsPass(t *testing.T) {
	got := make(chan *http.Request, 1)
	back := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got <- r
		w.Header().Set("Set-Cookie", "session=1")
		_, _ = io.WriteString(w, "<html>")
	}))
	defer back.Close()
	var elapsed atomic.Int64
	began := time.Now()
	p, err := proxy.New(middleware.Config{
		Mode: middleware.Enforce, TrustedProxies: []string{"127.0.0.1"}, VisitorSecrets: []string{strings.Repeat("k", 32)},
		Capacity: middleware.Capacity{InFlight: 1}, Now: func() time.Time { return began.Add(time.Duration(elapsed.Load())) },
	}, back.URL)
	require.NoError(t, err)
	defer p.Close()
	front := httptest.NewServer(p)
	defer front.Close()

	const browser = "User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0\r\nAccept: text/html\r\nX-Forwarded-For: 192.0.2.7\r\n"
	var pass string
	for scheme, secure := range map[string]bool{"http": false, "https": true} {
		res, _, _ := send(t, front, "/", browser+"X-Forwarded-Proto: "+scheme+"\r\n")
		require.Equal(t, http.StatusOK, res.StatusCode)
		assert.Equal(t, "T2", (<-got).Header.Get("Botbudget-Tier"))
		cookies := res.Cookies()
		require.Len(t, cookies, 2, "the upstream's and the pass")
		assert.Equal(t, secure, cookies[1].Secure)
		pass = cookies[1].Name + "=" + cookies[1].Value
	}

	elapsed.Store(int64(3 * time.Second))
	for _, target := range []string{"/a", "/a%2Fb?q=x;y"} {
		res, _, _ := send(t, front, target, browser+"Cookie: a=1; "+pass+"; b=2\r\n")
		require.Equal(t, http.StatusOK, res.StatusCode)
		r := <-got
		assert.Equal(t, target, r.RequestURI)
		assert.Equal(t, []string{"a=1; b=2"}, r.Header["Cookie"])
		assert.Equal(t, "visitor", r.Header.Get("Botbudget-Tier"))
	}
}
