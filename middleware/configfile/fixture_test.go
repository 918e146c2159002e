package configfile

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/signature"
)

// Each policy has every key that its release added. Beside it is what that release read from it.
func TestPolicyFilesOfEachReleaseMeanWhatTheyDid(t *testing.T) {
	for _, release := range []string{"r1", "r2", "r3"} {
		cfg, err := Load("testdata/policy-" + release + ".yaml")
		require.NoError(t, err)
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set("X-Api-Key", "throwaway-api-key")
		account, err := cfg.Account(r)
		require.NoError(t, err)

		got := slices.Concat(settings("Config", reflect.ValueOf(cfg)), settings("Account", reflect.ValueOf(account)))
		got = append(got, "Network = "+cfg.Networks.Lookup(netip.MustParseAddr("192.0.2.1")))
		slices.Sort(got)
		want, err := os.ReadFile("testdata/policy-" + release + ".txt")
		require.NoError(t, err)
		assert.Equal(t, string(want), strings.Join(got, "\n")+"\n", release)
	}
}

// settings lists what is set in v, so that a new field which is left out changes nothing.
func settings(path string, v reflect.Value) (lines []string) {
	if v.IsZero() || v.Kind() == reflect.Func {
		return nil
	}
	switch x := v.Interface().(type) {
	case *signature.Key:
		return []string{path + " = " + x.Thumbprint()}
	case netip.Prefix:
		return []string{path + " = " + x.String()}
	}
	if all := v.MethodByName("All"); all.IsValid() { // identity.Quotas
		for name, quota := range all.Call(nil)[0].Seq2() {
			lines = append(lines, fmt.Sprintf("%s[%v] = %v", path, name, quota))
		}
		return lines
	}
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				lines = append(lines, settings(path+"."+field.Name, value)...)
			}
		}
	case reflect.Slice, reflect.Map:
		for key, value := range v.Seq2() {
			lines = append(lines, settings(fmt.Sprintf("%s[%v]", path, key), value)...)
		}
	case reflect.Pointer:
		if v.Elem().IsZero() {
			return []string{path + " = 0"}
		}
		return settings(path, v.Elem())
	default:
		lines = append(lines, fmt.Sprintf("%s = %q", path, filepath.ToSlash(fmt.Sprint(v))))
	}
	return lines
}
