package withredis

import (
	"context"
	"encoding/hex"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv/redistest"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/configfile"
)

var writeBilling = flag.String("write-billing-fixture", "", "write what today's code stores to this file, for a new release")

// The fixture has a pass, and then each key that was left with it: the generated secret, two
// periods of an account with a billing day, and the claim of an event that was sent.
func TestBillsEventsAndTheSecretOfARelease(t *testing.T) {
	t.Parallel()
	written := makeBillingFixture(t)
	if *writeBilling != "" {
		require.NoError(t, os.WriteFile(*writeBilling, []byte(written), 0o600))
	}
	stored, err := os.ReadFile("testdata/billing-r3.txt")
	require.NoError(t, err)
	t.Run("as it was released", func(t *testing.T) { checkBillingFixture(t, string(stored)) })
	t.Run("as it is written today", func(t *testing.T) { checkBillingFixture(t, written) })
}

func makeBillingFixture(t *testing.T) string {
	server := redistest.Start(t)
	lastMonth := newBiller(t, server, fixtureTime.AddDate(0, -1, 0))
	lastMonth.spend(30)
	b := newBiller(t, server, fixtureTime)
	b.spend(60)
	require.Equal(t, 0.5, b.nextMark(t))
	_, err := b.Statements(t.Context()) // which first writes the list of payers
	require.NoError(t, err)
	cookie, _, _ := strings.Cut(b.browse("").Header().Get("Set-Cookie"), ";")

	keys := strings.Fields(server.Must("KEYS", "*"))
	slices.Sort(keys)
	text := cookie + "\n"
	for _, key := range keys {
		text += fmt.Sprintf("%s %x\n", key, server.Must("GET", key))
	}
	return text
}

func checkBillingFixture(t *testing.T, fixture string) {
	server := redistest.Start(t)
	cookie, keys, _ := strings.Cut(fixture, "\n")
	for line := range strings.Lines(keys) {
		key, inHex, _ := strings.Cut(strings.TrimSpace(line), " ")
		value, err := hex.DecodeString(inHex)
		require.NoError(t, err)
		server.Must("SET", key, string(value))
	}
	b := newBiller(t, server, fixtureTime.Add(2*time.Hour))
	assert.Equal(t, http.StatusTemporaryRedirect, b.browse("").Code)
	assert.Equal(t, string(identity.TierVisitor), b.browse(cookie).Body.String())

	turn := func(month time.Month) time.Time { return time.Date(2100, month, 17, 0, 0, 0, 0, time.UTC) }
	statements, err := b.Statements(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []middleware.Statement{{
		Kind: "account", ID: "ann", Limit: "tokens", Unit: middleware.UnitTokens, Quota: 100,
		Previous: middleware.Spend{From: turn(time.January), Until: turn(time.February), Spent: 30},
		Current:  middleware.Spend{From: turn(time.February), Until: turn(time.March), Spent: 60},
	}}, statements)

	b.spend(40)
	assert.Equal(t, 1.0, b.nextMark(t), "the first mark was sent already")
}

// A biller is a replica whose clock stands still.
type biller struct {
	*middleware.Middleware
	marks chan float64
}

func newBiller(t *testing.T, server *redistest.Server, now time.Time) biller {
	cfg, err := configfile.Load("testdata/billing-r3.yaml")
	require.NoError(t, err)
	b := biller{marks: make(chan float64, 2)}
	cfg.Store, cfg.StoreTimeout = openTrusting(t, server.URL()), 5*time.Second
	cfg.Now = func() time.Time { return now }
	cfg.Account = func(r *http.Request) (middleware.Account, error) {
		return middleware.Account{ID: r.Header.Get("X-Api-Key"), BillingDay: 17}, nil
	}
	cfg.Notify = func(_ context.Context, e middleware.Event) error {
		b.marks <- e.Quota.Mark
		return nil
	}
	b.Middleware, err = middleware.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, b.Close()) })
	return b
}

func (b biller) spend(tokens int64) {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header.Set("X-Api-Key", "ann")
	report := func(_ http.ResponseWriter, r *http.Request) { middleware.ReportTokens(r.Context(), tokens) }
	b.Handler(http.HandlerFunc(report)).ServeHTTP(httptest.NewRecorder(), r)
}

// browse follows a link from another site to the gate, behind which the answer is the caller's tier.
func (b biller) browse(cookie string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodGet, "/history", nil), httptest.NewRecorder()
	r.Header = http.Header{
		"User-Agent": {"Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"},
		"Accept":     {"text/html"}, "Accept-Language": {"en"},
		"Sec-Fetch-Mode": {"navigate"}, "Sec-Fetch-Site": {"cross-site"}, "Cookie": {cookie},
	}
	b.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, _ := identity.FromContext(r.Context())
		fmt.Fprint(w, id.Tier)
	})).ServeHTTP(w, r)
	return w
}

func (b biller) nextMark(t *testing.T) float64 {
	select {
	case mark := <-b.marks:
		return mark
	case <-time.After(time.Minute):
		require.FailNow(t, "no event was sent")
		return 0
	}
}
