package pass

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware/internal/fault"
)

var (
	noon           = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	home           = netip.MustParseAddr("203.0.113.7")
	older, current = strings.Repeat("o", 32), strings.Repeat("c", 32)
)

func office(secrets ...string) *Office { return NewOffice(new(fault.List), nil, secrets, nil) }

func TestAPassCountsOnEveryReplicaFromItsDelayToItsEnd(t *testing.T) {
	text := office(current).Issue(home, noon)
	for age, counts := range map[time.Duration]bool{-time.Hour: false, Delay - 1: false, Delay: true, Lifetime - 1: true, Lifetime: false} {
		p := office(current).Check(text, noon.Add(age))
		require.Equal(t, counts, p.Counts(noon.Add(age)), age)
	}
}

func TestAForgedPassIsNone(t *testing.T) {
	o := office(current)
	text := o.Issue(home, noon)
	forged := []string{"", text[1:], text + "A", strings.Repeat(text, 100), "\n" + text[1:], office(older).Issue(home, noon)}
	for i := range text {
		forged = append(forged, text[:i]+map[bool]string{true: "B", false: "A"}[text[i] == 'A']+text[i+1:])
	}
	for _, f := range forged {
		require.Zero(t, o.Check(f, noon), f)
	}
}

func TestRenewalAndRotationKeepIDIssuerAndAge(t *testing.T) {
	for _, addr := range []netip.Addr{home, netip.MustParseAddr("2001:db8::1")} {
		text, both, later := office(older).Issue(addr, noon), office(current, older), noon.Add(6*24*time.Hour)
		require.False(t, office(older).Check(text, noon).Stale)
		require.True(t, office(older).Check(text, later).Stale)
		was := both.Check(text, noon)
		require.True(t, was.Stale)
		is := office(current).Check(both.Renew(&was, later), later.Add(Lifetime-time.Second))
		require.Equal(t, []string{was.ID, was.Issuer}, []string{is.ID, is.Issuer})
		require.True(t, is.Issued.Equal(noon))
	}
}

func TestTheIssuerIsAKeyedHashOfTheMeteredAddress(t *testing.T) {
	issuer := func(secret, addr string) string {
		return office(secret).Check(office(secret).Issue(netip.MustParseAddr(addr), noon), noon).Issuer
	}
	require.NotEqual(t, issuer(current, "203.0.113.7"), issuer(older, "203.0.113.7"))
	require.NotEqual(t, issuer(current, "203.0.113.7"), issuer(current, "203.0.113.8"))
	require.Equal(t, issuer(current, "2001:db8::1"), issuer(current, "2001:db8::2"))
	a, b := strings.Split(issuer(current, "2001:db8:0:1::"), "."), strings.Split(issuer(current, "2001:db8:0:2::"), ".")
	require.Equal(t, a[0], b[0])
	require.NotEqual(t, a[1], b[1])
}

func TestAShortSecretIsAFaultThatDoesNotShowIt(t *testing.T) {
	var faults fault.List
	NewOffice(&faults, fault.At("VisitorSecrets"), []string{current[1:]}, nil)
	require.ErrorContains(t, faults.Err(), "31 bytes")
	require.NotContains(t, faults.Err().Error(), current[1:])
}

func TestTheCookieIsSecureOnHTTPS(t *testing.T) {
	const plain = "botbudget_pass=x; Path=/; Max-Age=604800; HttpOnly; SameSite=Lax"
	require.Equal(t, plain, SetCookie(httptest.NewRequest(http.MethodGet, "http://example.com/", nil), "x"))
	require.Equal(t, plain+"; Secure", SetCookie(httptest.NewRequest(http.MethodGet, "https://example.com/", nil), "x"))
	for _, h := range []http.Header{{"X-Forwarded-Proto": {"HTTPS"}}, {"Forwarded": {"for=a;proto=https"}}, {"Forwarded": {`Proto="https"`}}} {
		require.Equal(t, plain+"; Secure", SetCookie(&http.Request{Header: h}, "x"))
	}
}

func TestOtherCookiesStayAsTheyWere(t *testing.T) {
	o := office(current)
	lines := []string{`a={"b": 1}; botbudget_pass=old; my_botbudget_pass=2`, "botbudget_pass=" + o.Issue(home, noon)}
	require.NotEmpty(t, o.Read(lines, noon).ID)
	kept, _, found := Without(lines)
	require.True(t, found)
	require.Equal(t, []string{`a={"b": 1}; my_botbudget_pass=2`}, kept)
}

func TestAPassThatWasCheckedStillExpires(t *testing.T) {
	o := office(current)
	text := o.Issue(home, noon)
	require.False(t, o.Check(text, noon).Stale)
	require.True(t, o.Check(text, noon.Add(renewAfter)).Stale)
	require.Zero(t, o.Check(text, noon.Add(Lifetime)))
}

func FuzzRead(f *testing.F) {
	o := office(current)
	f.Add("a=b; botbudget_pass=" + office(older).Issue(home, noon))
	f.Add(";botbudget_pass=;;\tbotbudget_pass=\"x\"")
	f.Fuzz(func(t *testing.T, line string) {
		require.Zero(t, o.Read([]string{line}, noon))
		lines := []string{"botbudget_pass=" + o.Issue(home, noon) + ";" + line}
		require.NotEmpty(t, o.Read(lines, noon).ID)
		kept, _, _ := Without(lines)
		r := &http.Request{Header: http.Header{"Cookie": kept}}
		require.Empty(t, r.CookiesNamed(passName))
		require.NotContains(t, "; "+r.Header.Get("Cookie"), "; botbudget_pass=")
	})
}
