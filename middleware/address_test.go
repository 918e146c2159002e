package middleware_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCallerCannotPickItsAddress(t *testing.T) {
	spoofed := func(i int) *http.Request { return request("GET", "/", fmt.Sprintf("192.0.2.%d, %s", i+1, client)) }

	t.Run("behind a trusted proxy", func(t *testing.T) {
		g := newRig(t, perMinute(2), nil)
		assert.Equal(t, 2, g.served(3, spoofed))
		assert.Equal(t, "ip:"+client, g.last().Identity.Caller)
		assert.Empty(t, g.log.String())
	})
	t.Run("from an untrusted peer", func(t *testing.T) {
		g := newRig(t, perMinute(2), nil)
		assert.Equal(t, 2, g.served(3, func(i int) *http.Request {
			r := spoofed(i)
			r.RemoteAddr = "198.51.100.9:1234"
			return r
		}))
		assert.Equal(t, "ip:198.51.100.9", g.last().Identity.Caller)
		assert.Equal(t, 1, g.log.Count("trusted_proxies"))
	})
}

func TestPortsShareABucket(t *testing.T) {
	g := newRig(t, perMinute(2), nil)
	assert.Equal(t, 2, g.served(3, func(i int) *http.Request { return request("GET", "/", fmt.Sprintf("%s:500%d", client, i)) }))
}

func TestMappedAddressesAreIPv4(t *testing.T) {
	g := newRig(t, perMinute(1), nil)
	assert.Equal(t, 200, g.get("/", "::ffff:198.51.100.1").Code)
	assert.Equal(t, 200, g.get("/", "::ffff:203.0.113.9").Code)
	assert.Equal(t, 429, g.get("/", "198.51.100.1").Code)
}
