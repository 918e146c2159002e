package signature

import (
	"testing"

	"github.com/dunglas/httpsfv"
	"github.com/stretchr/testify/require"
)

const (
	canonicalInput = `sig1=("@authority" "signature-agent";key="a");created=1800000000;expires=1800000060;keyid="k";alg="ed25519";nonce="n=";tag="t"`
	canonicalValue = "sig1=:AAECAw==:"
	canonicalAgent = `a="https://bot.example"`
)

// requireParsersAgree checks whatever the short cuts accept against the general parser.
func requireParsersAgree(t *testing.T, input, value, agent string) {
	if got, ok := parseCanonical(input, value); ok {
		want, err := parseGeneral([]string{input}, []string{value})
		require.NoError(t, err, "%q %q", input, value)
		require.Equal(t, want, []Signature{got})
	}
	if key, text, ok := canonicalMember(agent); ok {
		if key == "" {
			key, agent = "a", "a="+agent
		}
		want, err := httpsfv.UnmarshalDictionary([]string{agent})
		require.NoError(t, err)
		require.Equal(t, []string{key}, want.Names())
		member, _ := want.Get(key)
		require.Equal(t, httpsfv.NewItem(text), member)
	}
}

func TestCanonicalParserAgreesAfterAnyEdit(t *testing.T) {
	_, ok := parseCanonical(canonicalInput, canonicalValue)
	require.True(t, ok)
	fields := [3]string{canonicalInput, canonicalValue, canonicalAgent}
	for f, field := range fields {
		for i := range len(field) + 1 {
			for _, edit := range []string{"", " ", "\t", "\n", `"`, `\`, "(", ")", ";", "=", ":", ",", "0", "-", "+", "_", ".", "A", "a", "é", "0000", "00000", "000000", `;tag="x"`, ";req", `"@authority" `} {
				for _, end := range []int{i, min(i+1, len(field)), len(field)} {
					edited := fields
					edited[f] = field[:i] + edit + field[end:]
					requireParsersAgree(t, edited[0], edited[1], edited[2])
				}
			}
		}
	}
}

func FuzzCanonicalParser(f *testing.F) {
	f.Add(canonicalInput, canonicalValue, canonicalAgent)
	f.Fuzz(requireParsersAgree)
}
