package keyed

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/bodypool"
	"github.com/botbudget/botbudget/middleware/internal/body"
	"github.com/botbudget/botbudget/middleware/internal/fault"
)

const (
	multipartType = "Content-Type: multipart/form-data; boundary=b"
	formType      = "Content-Type: application/x-www-form-urlencoded"
)

func compile(t testing.TB, by ...string) *Key {
	var faults fault.List
	k := Compile(&faults, fault.At("By"), by, nil)
	require.NoError(t, faults.Err())
	return k
}

func newLeases() *bodypool.Leases { return &bodypool.Leases{Pool: new(bodypool.Pool)} }

func heir(_, _ string) bool { return true }

func request(query, field, content string) *http.Request {
	r := &http.Request{Method: http.MethodPost, URL: &url.URL{RawQuery: query}, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(content))}
	if name, value, ok := strings.Cut(field, ": "); ok {
		r.Header.Add(name, value)
	}
	return r
}

// ownerFor returns the owner that a key of one part gives to a value, if it has one.
func ownerFor(t testing.TB, by, value string) []string {
	k := compile(t, by)
	name := by[strings.Index(by, ":")+1:]
	doc, err := json.Marshal(map[string]string{name: value})
	require.NoError(t, err)
	r := request(name+"="+url.QueryEscape(value), name+": "+value, string(doc))
	r.Header.Set("Cookie", name+"="+url.QueryEscape(value))
	owners, err := k.Owners(r, nil, &identity.Identity{}, newLeases(), heir)
	require.NoError(t, err)
	return owners
}

func formPart(header, value string) string {
	return "--b\r\nContent-Disposition: form-data; " + header + "\r\n\r\n" + value + "\r\n"
}

func zipped(text string) string {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, _ = z.Write([]byte(text))
	_ = z.Close()
	return b.String()
}

var spellings = []struct{ by, query, field, body string }{
	{"form:email", "", formType, "email=+ANN%00"},
	{"form:email", "email=ann", formType, "email=bob"},
	{"form:email", "", "", "email=&x=%zz&%65mail=%61nn"},
	{"form:email", "", "Content-Type: image/png", "x=1;email=ann"},
	{"form:email", "", formType, strings.Repeat("x=1&", 12000) + "email[]=ann"},
	{"form:email", "", formType, "+email%00x=ａｎｎ"},
	{"form:user_name", "", formType, "user.name=ann"},
	{"form:user[email]", "", "", `{"user":{"email":"ann"}}`},
	{"form:email", "", multipartType, formPart(`name="email"`, "ann") + "--b--\r\n"},
	{"form:email", "", multipartType, formPart(`name='email'; name=x`, "ann") + "--b--"},
	{"form:email", "", multipartType, formPart(`name*=utf-8''%65mail`, "ann") + "--b--"},
	{"json:email", "", "", "\uFEFF" + `{"email":"bob","EM\u0041IL":"\u0061nn"} junk`},
	{"json:email", "", "", `[{"email":["","ann"]}]`},
	{"json:email", "", "", `{"email":{"$eq":"ann"}}`},
	{"json:user.email", "", "", `{"x":[{}],"user":{"email":null},"uſer":{"email":"ann"}}`},
	{"json:email", "", "Content-Encoding: gzip", zipped(`{"email":"ann"}`)},
	{"cookie:user", "", `Cookie: a="; user="%61nn"`, ""},
	{"cookie:user", "", `Cookie: user="\141nn"`, ""},
	{"header:X-User", "", "X_user: Ann", ""},
	{"query:user", "user=bob&user[0]=ann", "", ""},
}

func TestEverySpellingIsCharged(t *testing.T) {
	for i, c := range spellings {
		r := request(c.query, c.field, c.body)
		owners, err := compile(t, c.by).Owners(r, nil, &identity.Identity{}, newLeases(), heir)
		require.NoError(t, err, i)
		require.Contains(t, owners, ownerFor(t, c.by, "ann")[0], i)
		require.NotContains(t, owners, ownerFor(t, c.by, "cy")[0], i)
		rest, err := io.ReadAll(r.Body)
		require.NoError(t, err)
		require.Equal(t, c.body, string(rest))
	}
}

func TestRequestsWithoutOwners(t *testing.T) {
	for i, c := range []struct {
		field, body string
		want        error
	}{
		{formType, "name=ann&email=", nil},
		{"", `{"other":{"email":"ann"}}`, nil},
		{"", "\x00\x00\x00 ftyp{", nil},
		{"", "email=1&email=2&email=3&email=4&email=5", ErrTooManyValues},
		{"", strings.Repeat(" ", MaxBody+1), body.ErrTooLarge},
		{"Content-Encoding: gzip", zipped(strings.Repeat(" ", MaxBody+1)), body.ErrTooLarge},
		{"Content-Encoding: br", "x", ErrUnreadable},
		{formType + "; charset=ibm037", "x", ErrUnreadable},
		{"", "\xff\xfe{\x00}\x00", ErrUnreadable},
		{"", `{"x":NaN,"email":"ann"}`, ErrUnreadable},
		{"", `/**/{"email":"ann"}`, ErrUnreadable},
		{multipartType + "; xboundary=c", "x", ErrUnreadable},
		{multipartType, "--b--\r\n" + formPart("name=email", "ann") + "--b--", ErrUnreadable},
		{multipartType, formPart("name=email\r\nContent-Transfer-Encoding: base64", "YW5u") + "--b--", ErrUnreadable},
	} {
		owners, err := compile(t, "form:email").Owners(request("", c.field, c.body), nil, &identity.Identity{}, newLeases(), heir)
		require.Equal(t, c.want, err, i)
		require.Nil(t, owners, i)
	}
}

func TestPartsTogether(t *testing.T) {
	k, id := compile(t, "query:a", "query:b"), &identity.Identity{}
	owners, err := k.Owners(request("a=1&a=12&b=23&b=3", "", ""), nil, id, newLeases(), heir)
	require.NoError(t, err)
	require.Len(t, owners, 4)
	require.NotEqual(t, owners[0], owners[3], "1 with 23 is not 12 with 3")
	_, err = k.Owners(request("a=1&a=2&b=1&b=2&b=3", "", ""), nil, id, newLeases(), heir)
	require.ErrorIs(t, err, ErrTooManyValues)

	owners, err = compile(t, "form:a", "org").Owners(request("", "", strings.Repeat("x", MaxBody+1)), nil, id, newLeases(), heir)
	require.NoError(t, err, "without an org the body cannot matter")
	require.Nil(t, owners)

	at := func(addr string) *identity.Identity {
		return &identity.Identity{Org: "acme", Addr: netip.MustParseAddr(addr)}
	}
	k = compile(t, "addr", "org")
	require.Equal(t, "addr and org", k.String())
	require.Equal(t, k.OwnerOf(at("2001:db8::1"), heir), compile(t, "org", "addr").OwnerOf(at("2001:db8::2"), heir))
	require.NotEqual(t, k.OwnerOf(at("2001:db8::1"), heir), k.OwnerOf(at("2001:db8:0:1::1"), heir))
	require.Empty(t, k.OwnerOf(id, heir))
	require.Empty(t, compile(t, "form:a").OwnerOf(at("192.0.2.1"), heir))
}

func TestFaults(t *testing.T) {
	for _, bad := range []string{"", "ip", "org:x", "form", "form: a", "header:a/b", "addr"} {
		var faults fault.List
		Compile(&faults, fault.At("By"), []string{"addr", bad}, nil)
		require.ErrorContains(t, faults.Err(), "By[1] is", bad)
	}
}

// Whatever net/http or encoding/json reads is charged, or the request is refused.
func FuzzOwners(f *testing.F) {
	for _, c := range spellings {
		f.Add(c.query, c.field, c.body[:min(len(c.body), 200)])
	}
	f.Fuzz(func(t *testing.T, query, field, content string) {
		var doc struct{ Email string }
		_ = json.NewDecoder(strings.NewReader(content)).Decode(&doc)
		for by, read := range map[string]string{"json:email": doc.Email, "form:email": request(query, field, content).FormValue("email")} {
			owners, err := compile(t, by).Owners(request(query, field, content), nil, &identity.Identity{}, newLeases(), heir)
			if err == nil && len(read) < 1000 {
				require.LessOrEqual(t, len(owners), MaxOwners)
				require.Subset(t, owners, ownerFor(t, by, read))
			}
		}
	})
}

// Stores hold buckets under these names, so they must outlast a release.
func TestOwnersKeepTheirNames(t *testing.T) {
	r := request("a=1&a=2&b=X+%20y&b=z", "", "")
	owners, err := compile(t, "query:b", "org", "query:a").Owners(r, nil, &identity.Identity{Org: "Acme"}, newLeases(), heir)
	require.NoError(t, err)
	require.Equal(t, []string{
		"*by:KheTExQVZJS2BgkKGcFrfkyR", "*by:O7fWJ_aYYd9IDEEnBNeB1C_P",
		"*by:oa2lI2Jo7yPbY3rT-kSL-WXR", "*by:kDfSKeTKHk-yjA0CodB9vG_a",
	}, owners)
}
