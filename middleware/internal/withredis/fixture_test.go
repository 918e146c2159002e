package withredis

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv/redistest"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/configfile"
)

// A stateFixture is the Redis state that a release left after serving some requests
// under a policy. It goes through the middleware, which names the owners and buckets.
type stateFixture struct {
	release, policy string
	// Each request is a target, an address and an API key. It spends the last of a limit.
	requests []string
	// limits names that limit, for each request.
	limits  []string
	blocked string
	// claim is the key that says which org has the folded name. The release had none.
	claim string
	// superseded says that the same requests now write more than the release did.
	superseded bool
}

var stateFixtures = []stateFixture{
	{
		release: "r1", policy: "r1",
		requests: []string{"/ 192.0.2.1 -", "/ 2001:db8:1:2::3 -", "/ 192.0.2.2 ann", "/search 192.0.2.3 -", "/export 192.0.2.4 -"},
		limits:   []string{"minute", "minute", "hour", "searches", "exports"},
	},
	{
		release: "r2", policy: "r2", requests: secondRequests, limits: secondLimits, blocked: "192.0.2.9", superseded: true,
	},
	{
		release: "r3", policy: "r2", requests: secondRequests, limits: secondLimits, blocked: "192.0.2.9",
		claim: "botbudget:v1:WWVk39Y7t-EOxqBEOhogsgDk",
	},
}

var (
	secondRequests = []string{"/ 192.0.2.1 -", "/team 192.0.2.2 ann", "/login?email=Ann@example.com 192.0.2.3 -", "/pair?id=7 192.0.2.4 -", "/all 192.0.2.5 -", "/search 192.0.2.6 -"}
	secondLimits   = []string{"daily", "team", "tries", "pairs", "everyone", "searches"}
)

func TestStateOfEachReleaseIsWrittenAndReadAlike(t *testing.T) {
	t.Parallel()
	for _, f := range stateFixtures {
		server := redistest.Start(t)
		m := f.replica(t, server)
		for _, request := range f.requests {
			require.Equal(t, middleware.OutcomeAllowed, decide(m, request).Outcome, request)
		}
		if f.blocked != "" {
			id, err := m.Caller(f.blocked)
			require.NoError(t, err)
			require.NoError(t, m.Block(t.Context(), id, time.Hour))
		}
		stored, err := os.ReadFile("testdata/state-" + f.release + ".txt")
		require.NoError(t, err)
		if !f.superseded {
			_, err := m.Statements(t.Context()) // which first writes the list of payers
			require.NoError(t, err)
			assert.Equal(t, string(stored), dumpState(server, f.claim), f.release)
		}

		server = redistest.Start(t)
		for line := range strings.Lines(string(stored)) {
			fields := strings.Fields(line)
			value, err := hex.DecodeString(strings.Join(fields[1:], ""))
			require.NoError(t, err)
			server.Must("SET", fields[0], string(value))
		}
		m = f.replica(t, server)
		for i, request := range f.requests {
			d := decide(m, request)
			assert.Equal(t, middleware.ReasonQuota, d.Reason, request)
			assert.Equal(t, f.limits[i], d.Limit, request)
			assert.False(t, d.Degraded, request)
		}
		if f.release == "r3" {
			statements, err := m.Statements(t.Context())
			require.NoError(t, err)
			require.Len(t, statements, 1)
			assert.Equal(t, "Acme", statements[0].ID)
		}
		if f.blocked != "" {
			assert.Eventually(t, func() bool {
				d := decide(m, "/ "+f.blocked+" -")
				return d.Reason == middleware.ReasonBlocked && d.Wait == time.Hour
			}, 10*time.Second, 10*time.Millisecond)
		}
	}
}

// replica stands still at a time far ahead, so that Redis expires nothing.
func (f *stateFixture) replica(t *testing.T, server *redistest.Server) *middleware.Middleware {
	cfg, err := configfile.Load("testdata/state-" + f.policy + ".yaml")
	require.NoError(t, err)
	cfg.Store, cfg.StoreTimeout = openTrusting(t, server.URL()), 5*time.Second
	cfg.Now = func() time.Time { return fixtureTime }
	cfg.Account = func(r *http.Request) (middleware.Account, error) {
		return middleware.Account{ID: strings.Trim(r.Header.Get("X-Api-Key"), "-"), Org: "Acme"}, nil
	}
	m, err := middleware.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, m.Close()) })
	return m
}

func decide(m *middleware.Middleware, request string) middleware.Decision {
	fields := strings.Fields(request)
	r := httptest.NewRequest(http.MethodGet, fields[0], nil)
	r.RemoteAddr = net.JoinHostPort(fields[1], "4000")
	r.Header.Set("X-Api-Key", fields[2])
	a := m.Admit(r)
	a.Done(middleware.Answer{})
	return a.Decision()
}

// dumpState has a line for each key, with its header and its records in hex. It leaves
// out what the layout leaves open: the order of records, whatever is random or on the real
// clock, and the names of blocked callers, which a block holds without.
func dumpState(server *redistest.Server, except string) string {
	var lines []string
	for key := range strings.FieldsSeq(server.Must("KEYS", "*")) {
		if key == except || strings.HasPrefix(key, "botbudget:blocked:v1:") {
			continue
		}
		value := []byte(server.Must("GET", key))
		header, size := 12, 48
		if strings.HasSuffix(key, "blocks:v1") {
			header, size = 20, 24
			copy(value[4:], "AAAAAAAAAAAAAAAA")
		}
		if strings.HasPrefix(key, "botbudget:payers:v1:") {
			header, size = 8, len(value)
			copy(value, "\x00\x00\x00\x00\x00\x00\x30\x43") // its one entry ends in the year 2112
		}
		var records []string
		for record := range slices.Chunk(value[header:], size) {
			if strings.HasPrefix(string(record), "bb:mark:") {
				copy(record[8:], "AAAAAAAA")
			}
			if hasSenders(value) && isSenders(record) {
				copy(record, "\x00\x00\x00\x00\x00\x00\xf0\x3f") // the name 1
			}
			records = append(records, hex.EncodeToString(record))
		}
		slices.Sort(records)
		lines = append(lines, fmt.Sprintf("%s %x %s\n", key, value[:header], strings.Join(records, " ")))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

var fixtureTime = time.Date(2100, time.March, 15, 12, 0, 0, 0, time.UTC)

// hasSenders and isSenders find a sender's record, whose name is random: it stands beside a
// bucket's own, and ends after an hour.
func hasSenders(value []byte) bool { return len(value) == 12+2*48 }

func isSenders(record []byte) bool {
	ends := math.Float64frombits(binary.LittleEndian.Uint64(record[len(record)-8:]))
	return int64(ends) == fixtureTime.Add(time.Hour).UnixMicro()
}
