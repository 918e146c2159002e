package signature

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNormalizeAgent(t *testing.T) {
	for raw, want := range map[string]string{
		bot: identity, bot + "/": identity, bot + "?x": identity, bot + "/a/..": identity,
		"HTTPS://Bot.Example.:0443":  identity,
		bot + ":8443/Keys?v=1#f":     bot + ":8443/Keys",
		bot + "/a/./%2e%2E/%7e%2f//": bot + "/~%2F//",
		"https://[2001:DB8:0::1]/k":  "https://[2001:db8::1]/k",
	} {
		got, err := NormalizeAgent(raw)
		assert.NoError(t, err, raw)
		assert.Equal(t, want, got, raw)
	}
	for _, raw := range []string{
		"", "bot.example", "http://bot.example", "https://", "https://u:p@bot.example", "https://bot.example\\.a", bot + ":0", bot + ":70000",
		bot + "/%f", bot + "/a b", "https://bücher.example", "https://a..b", "https://[fe80::1%25eth0]", bot + "/" + strings.Repeat("a", maxAgentBytes),
	} {
		_, err := NormalizeAgent(raw)
		assert.Error(t, err, raw)
	}
}

func TestNormalizeOrigin(t *testing.T) {
	for raw, want := range map[string]string{
		"HTTPS://API.example.com:443/": site, "http://[::1]:80": "http://[::1]", "http://a:443": "http://a:443",
		site + "/v1": "", site + "?a": "", "api.example.com": "", "ftp://a": "", "https://*.example.com": "",
	} {
		got, err := NormalizeOrigin(raw)
		assert.Equal(t, want, got, raw)
		assert.Equal(t, want == "", err != nil, raw)
	}
}

func FuzzNormalizeAgent(f *testing.F) {
	f.Add("https://Bot.example:443/a/../%7e|?q")
	f.Fuzz(func(t *testing.T, raw string) {
		if once, err := NormalizeAgent(raw); err == nil {
			twice, err := NormalizeAgent(once)
			require.NoError(t, err)
			require.Equal(t, once, twice)
		}
	})
}
