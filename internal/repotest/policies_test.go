package repotest

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/maxmind/mmdbwriter"
	"github.com/maxmind/mmdbwriter/mmdbtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware/configfile"
)

func TestPoliciesLoad(t *testing.T) {
	for _, b := range manualBlocks(t, policyLabel) {
		t.Run(b.String(), func(t *testing.T) { assert.NoError(t, loadPolicy(t, b)) })
	}

	t.Run("faults are found", func(t *testing.T) {
		for text, want := range map[string]string{
			"mode: shadow\norgins: [https://a.example]":             "a.md:8: orgins is not a known key",
			"tiers: {T2: {limits: [{name: a, quota: 1, win: 1m}]}}": "win is not a known key",
			"mode: observe": `mode is "observe"`,
			"networks: {ranges: [{owner: a, file: absent.txt}]}": "absent.txt",
			"entryPoints: {web: {address: ':80'}}":               "entryPoints is not a known key",
		} {
			assert.ErrorContains(t, loadPolicy(t, block{page: "a.md", line: 7, text: text + "\n"}), want)
		}
	})
}

var envSecret = regexp.MustCompile(`\benv: (\w+)`)

// loadPolicy loads a block with the secrets and files that it names. Its faults
// are at their lines in its page.
func loadPolicy(t *testing.T, b block) error {
	for _, m := range envSecret.FindAllStringSubmatch(b.text, -1) {
		t.Setenv(m[1], m[1]+"-is-a-throwaway-secret-for-the-manual")
	}
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/policy")))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "GeoLite2-ASN.mmdb"), asnDatabase(t), 0o600))

	policy := strings.Repeat("\n", b.line-1) + strings.ReplaceAll(b.text, "/run/secrets/", "")
	// A fragment may leave out the keys that the reader's policy has already.
	for key, value := range map[string]string{"mode": "shadow", "origins": "[https://api.example.com]"} {
		if !strings.Contains("\n"+b.text, "\n"+key+":") {
			policy += key + ": " + value + "\n"
		}
	}
	path := filepath.Join(dir, b.page)
	require.NoError(t, os.WriteFile(path, []byte(policy), 0o600))
	_, err := configfile.Load(path)
	return err
}

func asnDatabase(t *testing.T) []byte {
	tree, err := mmdbwriter.New(mmdbwriter.Options{DatabaseType: "GeoLite2-ASN"})
	require.NoError(t, err)
	network := &net.IPNet{IP: net.IP{11, 0, 0, 0}, Mask: net.CIDRMask(8, 32)}
	require.NoError(t, tree.Insert(network, mmdbtype.Map{"autonomous_system_number": mmdbtype.Uint32(64496)}))
	var database bytes.Buffer
	_, err = tree.WriteTo(&database)
	require.NoError(t, err)
	return database.Bytes()
}
