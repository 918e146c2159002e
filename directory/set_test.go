package directory

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/signature"
)

// jwk is key's JWK with more members, or other values for its own.
func jwk(t testing.TB, key *signature.Key, extra map[string]any) string {
	raw, err := json.Marshal(key)
	require.NoError(t, err)
	var members map[string]any
	require.NoError(t, json.Unmarshal(raw, &members))
	for name, value := range extra {
		members[name] = value
	}
	raw, err = json.Marshal(members)
	require.NoError(t, err)
	return string(raw)
}

func TestRealDirectories(t *testing.T) {
	raw, err := os.ReadFile(testenv.Data(t, "signatures/real-directories.json"))
	require.NoError(t, err)
	var dirs []struct {
		URL, Body    string
		ContentType  string `json:"content_type"`
		CacheControl string `json:"cache_control"`
		Keys         []struct{ Thumbprint, Kid string }
	}
	require.NoError(t, json.Unmarshal(raw, &dirs))
	require.NotEmpty(t, dirs)
	for _, dir := range dirs {
		t.Run(strings.Split(dir.URL, "/")[2], func(t *testing.T) {
			set, err := Parse([]byte(dir.Body))
			require.NoError(t, err)
			assert.Empty(t, set.Skipped)
			assert.Len(t, set.Keys, len(dir.Keys))

			r := newRig(t, answer(http.StatusOK, dir.Body, "Content-Type", dir.ContentType, "Cache-Control", dir.CacheControl))
			req := r.request(signature.WellKnownPath, newKey(t))
			_, err = r.Key(t.Context(), req)
			assert.ErrorIs(t, err, signature.ErrUnknownKey)
			for _, want := range dir.Keys {
				for _, req.KeyID = range []string{want.Thumbprint, want.Kid} {
					if req.KeyID != "" {
						key, err := r.Key(t.Context(), req)
						require.NoError(t, err)
						assert.Equal(t, want.Thumbprint, key.Thumbprint())
					}
				}
			}
			assert.Equal(t, Stats{Directories: 1, Fetches: 1}, r.Stats())
		})
	}
}

func TestParseTolerates(t *testing.T) {
	key := newKey(t)
	good := jwk(t, key, nil)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(jwks(key))
	require.NoError(t, err)
	for name, tc := range map[string]struct {
		body    string
		skipped int
	}{
		"a bare JWK":        {body: good},
		"unknown members":   {body: `{"purpose":"ai","keys":[` + jwk(t, key, map[string]any{"note": 1}) + `]}`},
		"a byte-order mark": {body: "\ufeff" + jwks(key) + "\r\n"},
		"UTF-16":            {body: utf16},
		"bad keys":          {`{"keys":[null,7,{"kty":"oct","k":"AAAA"},{"kty":"OKP","crv":"Ed25519","x":"AAAA"},` + good + `]}`, 4},
		"a huge kid":        {`{"keys":[` + jwk(t, newKey(t), map[string]any{"kid": strings.Repeat("k", 257)}) + `,` + good + `]}`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			set, err := Parse([]byte(tc.body))
			require.NoError(t, err)
			require.Len(t, set.Keys, 1)
			assert.Equal(t, key.Thumbprint(), set.Keys[0].Thumbprint())
			assert.Len(t, set.Skipped, tc.skipped)
		})
	}
}

func TestParseRefuses(t *testing.T) {
	keys := newKeys(t, maxKeys+1)
	for body, want := range map[string]string{
		"":                                   "not JSON",
		"<html>":                             "not JSON: at byte 1",
		`{"keys":[]} x`:                      "not JSON",
		`[]`:                                 "not a JSON object",
		`null`:                               "neither",
		`{"error":"down"}`:                   "neither",
		`{"keys":{}}`:                        "not an array",
		jwks(keys...):                        "33 keys; the limit is 32",
		strings.Repeat(" ", maxBytes) + "{}": "the limit is 65536",
	} {
		_, err := Parse([]byte(body))
		assert.ErrorContains(t, err, want)
	}
	set, err := Parse([]byte(jwks(keys[:maxKeys]...)))
	require.NoError(t, err)
	assert.Len(t, set.Keys, maxKeys)
}

func TestMillisecondTimes(t *testing.T) {
	set, err := Parse([]byte(jwk(t, newKey(t), map[string]any{"nbf": int64(1767225600000), "exp": 1798761600})))
	require.NoError(t, err)
	require.Len(t, set.Keys, 1)
	notBefore, expires := set.Keys[0].Validity()
	assert.EqualValues(t, 1767225600, notBefore.Unix())
	assert.EqualValues(t, 1798761600, expires.Unix())
}

func TestFindPrefersThumbprintToKid(t *testing.T) {
	a, b := newKey(t), newKey(t)
	set, err := Parse(fmt.Appendf(nil, `{"keys":[%s,%s,%s]}`,
		jwk(t, a, map[string]any{"kid": b.Thumbprint()}),
		jwk(t, b, map[string]any{"kid": "short"}),
		jwk(t, newKey(t), map[string]any{"kid": ""})))
	require.NoError(t, err)
	require.Len(t, set.Keys, 3)
	assert.Same(t, set.Keys[1], set.Find(b.Thumbprint()))
	assert.Same(t, set.Keys[1], set.Find("short"))
	assert.Nil(t, set.Find("other"))
	assert.Nil(t, set.Find(""))
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(jwks(newKey(f))))
	f.Add([]byte(`{"kty":"RSA","n":"AQAB","e":"AQAB"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		set, _ := Parse(body)
		require.LessOrEqual(t, len(set.Keys)+len(set.Skipped), maxKeys)
		for _, key := range set.Keys {
			require.NotNil(t, set.Find(key.Thumbprint()))
		}
	})
}
