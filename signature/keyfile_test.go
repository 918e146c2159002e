package signature

import (
	"crypto/x509"
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/botbudget/botbudget/internal/jwk"
	"github.com/botbudget/botbudget/internal/testenv"
)

func throwawayKey(t *testing.T) string {
	data, err := os.ReadFile("testdata/throwaway-key.jwk")
	require.NoError(t, err)
	return string(data)
}

func openssl(t *testing.T, stdin, args string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "openssl"), strings.Fields(args)...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.Output()
	require.NoError(t, err, args)
	return string(out)
}

func assertReadsAsSaved(t *testing.T, file, thumbprint string) {
	t.Helper()
	crlf := strings.ReplaceAll(file, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	for _, saved := range []string{file, "\n" + strings.TrimSpace(file), "\ufeff" + crlf, wide} {
		key, err := ParsePrivateKey([]byte(saved))
		require.NoError(t, err)
		assert.Equal(t, thumbprint, key.Public().Thumbprint())
	}
}

func assertKeyRefused(t *testing.T, file, cause string) {
	t.Helper()
	_, err := ParsePrivateKey([]byte(file))
	require.ErrorContains(t, err, cause)
	for _, material := range regexp.MustCompile(`[\w+/]{12}`).FindAllString(file, -1) {
		assert.NotContains(t, err.Error(), material)
	}
}

// Users keep the files that keygen wrote, so this one is never regenerated.
func TestKeyFileOfTheFirstReleaseIsRead(t *testing.T) {
	const thumbprint = "sPGSQPaNGRFT4e9Qh0GwARw21ur0H0yh_v-giFMeX38"
	assertReadsAsSaved(t, throwawayKey(t), thumbprint)
	assertReadsAsSaved(t, `{"keys":[`+throwawayKey(t)+`]}`, thumbprint)
}

func TestKeysFromOpenSSL(t *testing.T) {
	for _, args := range []string{
		"genpkey -algorithm ed25519",
		"genpkey -algorithm ed25519 -text",
		"genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-384",
		"ecparam -name prime256v1 -genkey",
		"genrsa 2048",
		"genrsa -traditional 2048",
	} {
		file := openssl(t, "", args)
		public, err := x509.ParsePKIXPublicKey([]byte(openssl(t, file, "pkey -pubout -outform DER")))
		require.NoError(t, err)
		thumbprint, err := jwk.Thumbprint(public)
		require.NoError(t, err)
		assertReadsAsSaved(t, file, thumbprint)

		asJWK := func(file string) (members map[string]string) {
			signer, err := signerFromPEM([]byte(file))
			require.NoError(t, err)
			data, err := jwk.MarshalPrivate(signer)
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(data, &members))
			return members
		}
		members := asJWK(file)
		whole, _ := json.Marshal(members)
		assertReadsAsSaved(t, string(whole), thumbprint)
		members["d"] = asJWK(openssl(t, "", args))["d"]
		mixed, _ := json.Marshal(members)
		assertKeyRefused(t, string(mixed), "do not match")
	}
}

func TestWrongPEMIsNamed(t *testing.T) {
	ed, ec := openssl(t, "", "genpkey -algorithm ed25519"), openssl(t, "", "ecparam -name prime256v1 -genkey")
	assertKeyRefused(t, openssl(t, ed, "pkey -pubout"), "public key")
	assertKeyRefused(t, openssl(t, ed, "pkey -aes128 -passout pass:throwaway"), "encrypted")
	assertKeyRefused(t, openssl(t, ec, "ec -aes128 -passout pass:throwaway"), "encrypted")
	assertKeyRefused(t, openssl(t, ed, "pkey -outform DER"), "neither a JWK nor PEM")
	assertKeyRefused(t, openssl(t, "", "genpkey -algorithm x25519"), "not supported")
	assertKeyRefused(t, openssl(t, "", "ecparam -name secp521r1 -genkey"), "P-256 or P-384")
	assertKeyRefused(t, openssl(t, "", "genrsa 1024"), "2048")
	assertKeyRefused(t, strings.ReplaceAll(ed, "PRIVATE KEY", "OPENSSH PRIVATE KEY"), "OpenSSH")
	assertKeyRefused(t, strings.ReplaceAll(ed, "PRIVATE KEY", "CERTIFICATE"), "certificate")
	assertKeyRefused(t, ed+ec, "2 private keys")
	assertKeyRefused(t, ed[:70], "damaged")
}

func TestWrongKeyFileIsNamed(t *testing.T) {
	file := throwawayKey(t)
	for cause, wrong := range map[string]string{
		"empty":         " \n",
		"larger than":   strings.Repeat(" ", maxKeyFileBytes+1),
		"OpenSSH":       "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5",
		"cut short":     file[:50],
		"not a JWK":     `{"name":"agent"}`,
		"set of 2 keys": `{"keys":[` + file + "," + file + `]}`,
		"public key":    strings.Replace(file, `"d"`, `"note"`, 1),
		"base64url":     strings.Replace(file, `"d":"`, `"d":"!`, 1),
		"32 bytes":      strings.Replace(file, `"d":"`, `"d":"AAAA`, 1),
		"not supported": strings.Replace(file, "Ed25519", "X25519", 1),
	} {
		assertKeyRefused(t, wrong, cause)
	}
}
