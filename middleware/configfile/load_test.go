package configfile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// load returns the Config in src, and its faults without the file's name.
func load(t *testing.T, src string) (middleware.Config, []string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "p.yaml")
	require.NoError(t, os.WriteFile(path, []byte(src), 0o600))
	cfg, err := Load(path)
	if err == nil {
		return cfg, nil
	}
	require.Zero(t, cfg)
	return cfg, strings.Split(strings.ReplaceAll(err.Error(), path+":", ""), "\n")
}

func assertFaults(t *testing.T, src string, prefixes ...string) {
	t.Helper()
	_, faults := load(t, src)
	if assert.Len(t, faults, len(prefixes), shorten(src)) {
		for i, want := range prefixes {
			assert.Equal(t, want, faults[i][:min(len(want), len(faults[i]))], faults[i])
		}
	}
}

func withLimit(fields string) string {
	return "mode: shadow\ntiers:\n  T2:\n    limits:\n      - {name: a, " + fields + "}\n"
}

func TestEveryKey(t *testing.T) {
	cfg, err := Load("testdata/botbudget.yaml")
	require.NoError(t, err)
	keys := cfg.Signatures.Operators[0].Keys
	require.Len(t, keys, 1)
	assert.Equal(t, "agent-1", keys[0].ID())
	assert.Equal(t, middleware.Config{
		Mode: middleware.Enforce, Origins: []string{"https://api.example.com"},
		TrustedProxies: []string{"10.0.0.0/8", "::1"}, ClientIPHeader: "X-Real-IP",
		StoreTimeout: 75 * time.Millisecond, StoreFallback: middleware.FallbackNone, MaxCallers: 50000,
		LegacyHeaders: true, XHeaders: true, SignupURL: "https://example.com/signup",
		Signatures: middleware.Signatures{
			MaxLifetime: time.Hour, PinnedOnly: true, InsecureAllowPrivate: true, InsecureTestKeys: true,
			Operators: []identity.Operator{{URL: "https://agent.example", Tier: "partner", Keys: keys}},
		},
		Tiers: map[identity.Tier]middleware.Tier{
			"staff": {Unmetered: true},
			"partner": {Limits: []middleware.Limit{
				{Name: "minute", Quota: 6000, Window: time.Minute, Block: 10 * time.Minute},
				{Name: "day", Quota: 1e6, Window: 24 * time.Hour, Per: middleware.PerAll, Unit: middleware.UnitRequests},
			}},
		},
	}, cfg)
}

func TestAllFaultsInLineOrder(t *testing.T) {
	assertFaults(t, `mode: enforec
orgins: [https://a.example]
x_headers: maybe
tiers:
  T2:
    limits:
      - name: a
        quota: 0
        window: 60
      - name: b
        window: 400d
      - {name: c, qouta: 1, window: [1m]}
  T1:
    limits:
  T0: {limits: []}
  new: {unmetered: perhaps}
mode: shadow
`,
		`1: mode is "enforec": use`,
		`2: orgins is not a known key: did you mean "origins"?`,
		`3: x_headers is "maybe": write true or false`,
		`8: tiers.T2.limits[0].quota is 0: use`,
		`9: tiers.T2.limits[0].window is 60: add a unit, such as 60s`,
		`10: tiers.T2.limits[1].quota is missing: use`,
		`11: tiers.T2.limits[1].window is "400d": use`,
		`12: tiers.T2.limits[2].qouta is not a known key: did you mean "quota"?`,
		`12: tiers.T2.limits[2].window is a list: write`,
		`14: tiers.T1.limits is an empty list`,
		`15: tiers.T0.limits is an empty list`,
		`16: tiers.new.unmetered is "perhaps"`,
		`17: mode is set twice: keep this one or the one on line 1`,
	)
}

func TestOneFaultNamesTheCause(t *testing.T) {
	bomb := "x-0: &a0 [a, a]\n"
	for i := range 80 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	const mode = "mode: shadow\n"
	for src, want := range map[string]string{
		"":                                     "1: the file is empty",
		"# nothing\n---\n":                     "1: the file is empty",
		"m\x00o\x00":                           "1: the file is not UTF-8",
		"- mode: shadow":                       "1: the file is a list",
		"x_headers: on":                        "1: mode is missing",
		"```yaml\n" + mode + "```":             "1: the line is not valid YAML (found character that cannot start any token): remove the Markdown",
		"{\"mode:shadow\"}":                    `1: "mode:shadow" is not a known key: put a space`,
		"mode:":                                "1: mode is empty",
		"mode: “shadow”":                       `1: mode is "“shadow”": replace the curly`,
		"mode: \x93shadow\x94":                 "1: mode is \"\ufffdshadow\ufffd\": save the file as UTF-8",
		"mode: !env MODE":                      `1: the tag "!env" is not supported`,
		mode + "origins: *a":                   `2: the alias "*a" is undefined`,
		mode + "origins: [a\n":                 "2: the line is not valid YAML",
		mode + "x-headers: true":               `2: x-headers is not a known key: did you mean "x_headers"?`,
		mode + "tiers:\n\tT2: {}":              "3: the line is indented with a tab",
		mode + "---\n---\n" + mode:             "4: the line is in a second YAML document",
		mode + "signatures: {<<: 1}":           `2: the value of "<<" is 1`,
		mode + "max_callers: 1e30":             `2: max_callers is "1e30": write a number with fewer`,
		mode + "max_callers: 1.5":              "2: max_callers is 1.5: write a whole",
		mode + "max_callers: 10.000":           "2: max_callers is 10.000: a dot",
		mode + "store_timeout: 999999d":        `2: store_timeout is "999999d"`,
		mode + bomb:                            "1: the file is too large with its aliases",
		strings.Repeat("[", 5000):              "1: the file is nested too deeply",
		withLimit("window: 1m, quota: 1,5"):    "5: tiers.T2.limits[0].quota is 1,5: write a whole",
		withLimit("window: 1m, quota: 1, 500"): "5: tiers.T2.limits[0].500 is not a known key",
	} {
		assertFaults(t, src, want)
	}
}

func TestSpellingsOfOnePolicy(t *testing.T) {
	const clean = "mode: shadow\norigins: [https://a.example]\nx_headers: true\ntiers:\n  T2:\n    limits:\n      - {name: a, quota: 10000, window: 36h}\n"
	want, faults := load(t, clean)
	require.Empty(t, faults)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	sources := []string{
		utf16, "\ufeff" + clean, "# caf\xe9\n" + clean, "%YAML 1.2\n---\n" + clean + "...\n", "---\n---\n" + clean + "---\n",
		"x-a: &a {name: a, quota: 1}\nx-b: &b {name: b, window: 36h}\n" + strings.Replace(clean, "name: a, quota: 10000, window: 36h", "<<: [*a, *b], quota: 10000", 1),
		"{\n\t\"mode\": \"shadow\", \"origins\": [\"https://a.example\"], \"x_headers\": true,\n\t\"tiers\": {\"T2\": {\"limits\": [{\"name\": \"a\", \"quota\": 10000, \"window\": \"36h\"}]}}\n}",
	}
	for old, others := range map[string][]string{
		"\n":                        {"\r\n", "\r", " \t\n\t\n"},
		" ":                         {"\u00a0"},
		": ":                        {":\t"},
		"10000":                     {"10_000", "10,000", "10 000", "1e4", "1.0E+04", `"10000"`, "010000", "+10000", "10000.0", "!!int 10000"},
		"true":                      {"yes", "on", "True", "YES", `"true"`},
		"36h":                       {"1.5d", "1d12h", "1d 12h", "2160m"},
		"[https://a.example]":       {"https://a.example"},
		"- {":                       {"{"},
		"quota: 10000, window: 36h": {"window: 36h, quota: 10,000", "quota:10000, window:36h"},
	} {
		for _, other := range others {
			sources = append(sources, strings.ReplaceAll(clean, old, other))
		}
	}
	for _, src := range sources {
		got, faults := load(t, src)
		if assert.Empty(t, faults, src) {
			assert.Equal(t, want, got, src)
		}
	}
}

func TestKeysFileFaults(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys")
	src := "mode: shadow\nsignatures:\n  operators:\n    - url: https://a.example\n      keys_file: " + path
	check := func(want string) {
		_, faults := load(t, src)
		require.Len(t, faults, 1)
		assert.Regexp(t, `^5: signatures.operators\[0\].keys_file is .*`+want, faults[0])
	}
	check("name a readable file")
	for content, want := range map[string]string{
		"<html>":       "holds a JWK Set",
		`{"keys": []}`: "no usable key",
		`{"keys": [{"kty": "OKP", "crv": "Ed25519", "x": "AAAA"}]}`: "no usable key.*key 1",
	} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		check(want)
	}
}

func TestUnreadableFile(t *testing.T) {
	_, err := Load("testdata/absent.yaml")
	require.ErrorIs(t, err, fs.ErrNotExist)
	_, faults := load(t, strings.Repeat("#", maxPolicyBytes+1))
	require.Len(t, faults, 1)
	assert.Contains(t, faults[0], "limit of 64 MiB")
}

func FuzzDecode(f *testing.F) {
	f.Add(withLimit("quota: 10,000, window: 1d"))
	f.Add("x-a: &a {mode: !!str shadow}\n<<: *a\n? origins\n: - |\n    a\n")
	f.Fuzz(func(t *testing.T, src string) {
		r := &report{}
		root := parse([]byte(src), r)
		if root == nil {
			require.Error(t, r.err())
			return
		}
		d := newDecoder("testdata", r)
		cfg, _ := object(configKeys)(d.root(root))
		invalid := cfg.Validate()
		if d.addValidation(invalid); invalid != nil {
			require.Error(t, r.err(), "every fault was suppressed")
		}
	})
}
