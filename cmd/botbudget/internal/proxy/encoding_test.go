package proxy_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPICallsAskOnlyForReadableCodings(t *testing.T) {
	for sent, want := range map[string]string{
		"gzip, deflate, br, zstd":             "gzip, deflate",
		"deflate,GZIP;q=0.50":                 "deflate,GZIP;q=0.50", // untouched, as a signature may cover it
		"br":                                  "identity",
		"br\r\nAccept-Encoding: x-gzip":       "gzip",
		"BR;q=1.0, gzip ; Q=0.8, deflate;q=0": "gzip;q=0.8",
		"*":                                   "gzip, deflate, identity",
		"gzip;q=0, *;q=0.1":                   "deflate;q=0.1, identity;q=0.1",
		"zstd, gzip, *;q=0":                   "gzip, identity;q=0",
		"br, identity;q=0":                    "identity",
		"br;q=0, gzip":                        "gzip",
		"br, gzip;q=NaN, deflate;q=7,,":       "identity",
	} {
		got := forwarded(t, "/", "Accept: application/json\r\nAccept-Encoding: "+sent+"\r\n")
		assert.Equal(t, []string{want}, got.Header["Accept-Encoding"], sent)
	}
	assert.NotContains(t, forwarded(t, "/", "Accept: application/json\r\n").Header, "Accept-Encoding")
}

func TestPagesAndAssetsKeepTheirCodings(t *testing.T) {
	front := start(t, func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Asked", r.Header.Get("Accept-Encoding")) })
	for request, want := range map[string]string{
		"GET Accept text/html,application/xhtml+xml,*/*;q=0.8": "gzip, br",
		"GET Sec-Fetch-Dest script":                            "gzip, br",
		"GET Accept */*":                                       "gzip",
		"POST Sec-Fetch-Mode navigate":                         "gzip, br",
		"POST Accept */*":                                      "gzip",
		"PUT Content-Type Application/JSON;charset=utf-8":      "gzip",
		"PUT Content-Type application/graphql":                 "gzip",
		"GET Accept text/plain,text/event-stream":              "gzip",
		"GET Accept application/graphql-response+json;q=0.9":   "gzip",
	} {
		words := strings.Fields(request)
		r := httptest.NewRequest(words[0], front.URL, nil)
		r.RequestURI, r.Header = "", http.Header{words[1]: {words[2]}, "Accept-Encoding": {"gzip, br"}}
		res, err := front.Client().Do(r)
		require.NoError(t, err)
		require.NoError(t, res.Body.Close())
		assert.Equal(t, want, res.Header.Get("Asked"), request)
	}
}

func TestStatusFramesStayReadable(t *testing.T) {
	for _, c := range []struct{ contentType, field, want string }{
		{"application/connect+proto", "Connect-Accept-Encoding", "gzip"},
		{"application/grpc-web", "Grpc-Accept-Encoding", "gzip"},
		{"application/grpc", "Grpc-Accept-Encoding", "zstd,gzip"},
	} {
		post := startHTTP2(t, "http", func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Asked", r.Header.Get(c.field)) })
		assert.Equal(t, c.want, post(c.contentType, nil, c.field, "zstd,gzip").Header.Get("Asked"), c)
	}
}
