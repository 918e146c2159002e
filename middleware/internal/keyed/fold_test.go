package keyed

import (
	"net/http"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/unicode/norm"

	"github.com/botbudget/botbudget/identity"
)

func TestNoSpellingOfANameIsRuledOut(t *testing.T) {
	for r := rune(0); r <= unicode.MaxRune; r++ {
		if !unicode.IsGraphic(r) {
			continue
		}
		for _, name := range []string{string(r), norm.NFD.String(string(r))} {
			if !readsAs(name, plainName(name)) {
				t.Errorf("%+q is ruled out for %+q", name, plainName(name))
			}
		}
	}
}

func TestValuesThatSwellAreRefusedInEverySource(t *testing.T) {
	for _, value := range []string{
		strings.Repeat("\uFDFA", 500),
		"ann" + strings.Repeat("\u3000", MaxWide/3+1), // padding must not earn a fresh bucket
	} {
		for by, r := range map[string]*http.Request{
			"query:a":  request("a="+value, "", ""),
			"header:a": request("", "A: "+value, ""),
			"cookie:a": request("", `Cookie: a="`+value+`"`, ""),
			"form:a":   request("", multipartType, formPart("name=a", value)+"--b--"),
			"json:a":   request("", "", `{"a":["`+value[:len(value)/6*3]+`","`+value[len(value)/6*3:]+`"]}`),
		} {
			_, err := compile(t, by).Owners(r, nil, &identity.Identity{}, newLeases(), heir)
			require.ErrorIs(t, err, ErrTooWide, by)
		}
	}
	require.Equal(t, ownerFor(t, "json:a", "ann"), ownerFor(t, "json:a", strings.Repeat("\u3000", 5000)+"ann"))
	require.Equal(t, ownerFor(t, "json:a", "ann"), ownerFor(t, "json:a", strings.Repeat(" ", 60000)+"ａnn"))
	long := strings.Repeat("x", 60000)
	require.NotEqual(t, ownerFor(t, "json:a", long+"1"), ownerFor(t, "json:a", long+"2"))
}

func TestNamesThatSwellAreNeitherNormalisedNorRefused(t *testing.T) {
	swelling := strings.Repeat("\uFDFA", 20000)
	require.Less(t, testing.AllocsPerRun(1, func() { readsAs(swelling, "email") }), 3.0)
	for _, content := range []string{
		swelling + "=x&ｅmail" + strings.Repeat("］", 1000) + "=ann",
		`{"` + swelling + `":1,"bio":"` + swelling[:3000] + `","email":"ann"}`,
	} {
		owners, err := compile(t, "form:email").Owners(request("", "", content), nil, &identity.Identity{}, newLeases(), heir)
		require.NoError(t, err)
		require.Equal(t, ownerFor(t, "form:email", "ann"), owners)
	}
}
