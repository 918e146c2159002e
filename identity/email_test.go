package identity_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/botbudget/botbudget/identity"
)

func ExampleCanonicalEmail() {
	for _, typed := range []string{"A.Name+news@googlemail.com", "A.Name+news@outlook.com", "A.Name+news@example.com"} {
		fmt.Println(identity.CanonicalEmail(typed))
	}
	// Output:
	// aname@gmail.com <nil>
	// a.name@outlook.com <nil>
	// a.name+news@example.com <nil>
}

func TestCanonicalEmail(t *testing.T) {
	longest := strings.Repeat("a", 64) + "@" + strings.Repeat("b.", 93) + "com"
	for typed, want := range map[string]string{
		" A.b.C+x+y@GMail.com\t":    "abc@gmail.com",
		"a.b+x@googlemail.com":      "ab@gmail.com",
		"a.b+x@outlook.com":         "a.b@outlook.com",
		"a.b+x@hotmail.com":         "a.b@hotmail.com",
		"a.b+x@yahoo.com":           "a.b@yahoo.com",
		"a.b+x@icloud.com":          "a.b@icloud.com",
		"a.b+x@fastmail.com":        "a.b@fastmail.com",
		"a.b+x@proton.me":           "a.b@proton.me",
		"a.b+x@mail.gmail.com":      "a.b+x@mail.gmail.com",
		"a.b+x@gmail.com.example":   "a.b+x@gmail.com.example",
		"O'b@xn--bcher-kva.example": "o'b@xn--bcher-kva.example",
		longest:                     longest,
	} {
		got, err := identity.CanonicalEmail(typed)
		assert.NoError(t, err, typed)
		assert.Equal(t, want, got, typed)
	}
}

func TestCanonicalEmailNamesTheFault(t *testing.T) {
	for fault, inputs := range map[string][]string{
		"one bare address": {
			"", "a", "a@", "@example.com", "a@b@example.com", "A <a@example.com>", "<a@example.com>", "a@example.com (A)",
			"a@example.com,b@example.com", "g:a@example.com;", `"a"@gmail.com`, "a..b@gmail.com", "a@gmail.com.",
		},
		"printable ASCII": {"a@example.com\n", "a@example.com\r\nBcc: b@example.com", "\u212a@gmail.com", "\xff@example.com"},
		"254 bytes":       {"a@" + strings.Repeat("b.", 125) + "com"},
		"64 bytes":        {strings.Repeat("a", 65) + "@example.com"},
		"domain name":     {"a@localhost", "a@[127.0.0.1]", "a@exa/mple.com"},
		"plus tag":        {"+x@gmail.com", "a.+x@outlook.com"},
	} {
		for _, typed := range inputs {
			got, err := identity.CanonicalEmail(typed)
			assert.ErrorContains(t, err, fault, "%q", typed)
			assert.Empty(t, got)
		}
	}
}

func TestCanonicalEmailIsIdempotent(t *testing.T) {
	addresses := rapid.StringMatching(` ?[aB+]{1,3}(\.?[aB1+'-]){0,5}@([gG]mail\.com|googlemail\.com|outlook\.com|proton\.me|Example\.com)`)
	rapid.Check(t, func(t *rapid.T) {
		once, err := identity.CanonicalEmail(addresses.Draw(t, "address"))
		if err != nil {
			t.Skip("not an address")
		}
		twice, err := identity.CanonicalEmail(once)
		require.NoError(t, err)
		require.Equal(t, once, twice)
	})
}
