package filestore

import (
	"bytes"
	"compress/gzip"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/limiter/limitertest"
)

var writeFixture = flag.String("write-fixture", "", "write the state of fill to this file, for a new format")

const (
	day        = 24 * time.Hour
	passSecret = "throwaway-visitor-secret-0123456789"
)

func start() time.Time { return time.Date(2030, 3, 20, 12, 0, 0, 0, time.UTC) }

func newPath(tb testing.TB) string { return filepath.Join(tb.TempDir(), "state.db") }

func open(tb testing.TB, path string) *Store {
	tb.Helper()
	s, err := Open(path)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = s.Close() })
	return s
}

func reopen(tb testing.TB, s *Store) *Store {
	tb.Helper()
	require.NoError(tb, s.Close())
	return open(tb, s.path)
}

func send(tb testing.TB, s *Store, now time.Time, adjust bool, cost int64, b limiter.Bucket) limiter.State {
	b.Cost = cost
	res, err := s.Take(tb.Context(), limiter.Request{Now: now, Buckets: []limiter.Bucket{b}, Adjust: adjust})
	if err != nil {
		tb.Fatal(err)
	}
	return res.Buckets[0]
}

func monthOf(payer string) limiter.Bucket {
	return limiter.Bucket{Owner: payer, Payer: payer, Name: "month", Quota: 100, Period: limiter.Monthly, Billing: limiter.Billing{Day: 17}}
}

var (
	annsMonth  = monthOf("account:ann")
	annsDay    = limiter.Bucket{Owner: "account:ann", Payer: "account:ann", Name: "day", Quota: 24, Window: day}
	annsMinute = limiter.Bucket{Owner: "account:ann", Payer: "account:ann", Name: "minute", Quota: 10, Window: time.Minute}
	guesses    = limiter.Bucket{Owner: "ip:192.0.2.1", Name: "tries", Quota: 1, Window: time.Minute, Block: 30 * day}
	debt       = limiter.Bucket{Owner: "ip:192.0.2.1", Name: "tokens", Quota: 10, Window: 10 * time.Minute, Debt: true}
	downloads  = limiter.Bucket{Owner: "ip:192.0.2.1", Name: "downloads", Quota: 3, Period: limiter.Daily, Billing: limiter.Billing{Day: 1}}
)

func fill(t *testing.T, s *Store) {
	t.Helper()
	send(t, s, start().Add(-10*day), true, 250, annsMonth)
	send(t, s, start(), false, 40, annsMonth)
	held := annsMonth
	held.Hold.Tokens = 5
	send(t, s, start(), false, 0, held)
	send(t, s, start(), false, 24, annsDay)
	send(t, s, start(), false, 10, annsMinute)
	send(t, s, start(), false, 1, guesses)
	send(t, s, start(), false, 1, guesses)
	send(t, s, start(), true, 20, debt)
	send(t, s, start(), false, 2, downloads)
	require.NoError(t, s.SetBlock(t.Context(), start(), "account:bob", 30*day))
	_, err := s.Secret(t.Context(), "pass", []byte(passSecret))
	require.NoError(t, err)
}

func checkFilled(t *testing.T, s *Store) {
	t.Helper()
	read := func(b limiter.Bucket) limiter.State { return send(t, s, start(), true, 0, b) }
	assert.Equal(t, limiter.State{Remaining: 60, Spent: 40, Reset: 27*day + 12*time.Hour}, read(annsMonth))
	assert.Equal(t, limiter.State{Reset: day}, read(annsDay))
	assert.Equal(t, limiter.State{Remaining: 10}, read(annsMinute), "a short window is not worth keeping")
	assert.Equal(t, limiter.State{Reset: 30 * day, Blocked: true}, read(guesses))
	assert.Equal(t, limiter.State{Reset: 20 * time.Minute}, read(debt))
	assert.Equal(t, limiter.State{Remaining: 1, Spent: 2, Reset: 12 * time.Hour}, read(downloads))

	bob := limiter.BlockIDOf("account:bob")
	blocks, err := s.Blocks(t.Context(), start(), "")
	require.NoError(t, err)
	assert.Equal(t, map[limiter.BlockID]time.Duration{bob: 30 * day}, blocks.Left)
	names, err := s.BlockNames(t.Context(), []limiter.BlockID{bob})
	require.NoError(t, err)
	assert.Equal(t, "account:bob", names[bob])

	secret, err := s.Secret(t.Context(), "pass", []byte("another"))
	require.NoError(t, err)
	assert.Equal(t, passSecret, string(secret))

	turn := func(month time.Month) time.Time { return time.Date(2030, month, 17, 0, 0, 0, 0, time.UTC) }
	statements, err := s.Statements(t.Context(), start())
	require.NoError(t, err)
	assert.Equal(t, []limiter.Statement{{
		Payer: "account:ann", Name: "month", Quota: 100,
		Current:  limiter.Spend{From: turn(3), Until: turn(4), Spent: 40},
		Previous: limiter.Spend{From: turn(2), Until: turn(3), Spent: 250},
	}}, statements)
}

func TestFollowsTheRules(t *testing.T) {
	limitertest.Run(t, func(t *testing.T) limiter.Store { return open(t, newPath(t)) })
}

func TestARestartRefillsNothingThatMatters(t *testing.T) {
	s := open(t, newPath(t))
	fill(t, s)
	s = reopen(t, s)
	if *writeFixture != "" {
		var packed bytes.Buffer
		z := gzip.NewWriter(&packed)
		_, _ = z.Write(readFile(t, s.path))
		require.NoError(t, z.Close())
		require.NoError(t, os.WriteFile(*writeFixture, packed.Bytes(), 0o600))
	}
	checkFilled(t, s)
	s = reopen(t, s)
	checkFilled(t, s)

	require.NoError(t, s.Reset(t.Context(), start(), []limiter.Bucket{annsMonth, annsDay, guesses, debt, downloads}))
	require.NoError(t, s.SetBlock(t.Context(), start(), "account:bob", 0))
	s = reopen(t, s)
	for _, b := range []limiter.Bucket{annsMonth, annsDay, guesses, debt, downloads} {
		assert.Equal(t, b.Quota, send(t, s, start(), true, 0, b).Remaining, b.Name)
	}
	assert.Zero(t, s.memory.BlockedFor("account:bob", start()))
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

// Users have files like this one. It must open in every release.
func TestFormat1Opens(t *testing.T) {
	z, err := gzip.NewReader(bytes.NewReader(readFile(t, "testdata/format-1.db.gz")))
	require.NoError(t, err)
	data, err := io.ReadAll(z)
	require.NoError(t, err)
	path := newPath(t)
	require.NoError(t, os.WriteFile(path, data, 0o600))
	checkFilled(t, open(t, path))
}

func countRecords(t *testing.T, s *Store) (n int) {
	t.Helper()
	require.NoError(t, s.save())
	require.NoError(t, s.file.db.View(func(tx *bolt.Tx) error {
		n = tx.Bucket([]byte(recordsBucket)).Stats().KeyN
		return nil
	}))
	return n
}

func TestASwarmCannotMakeTheFileGrow(t *testing.T) {
	s := open(t, newPath(t))
	swarm := func(now time.Time, from int, b limiter.Bucket) {
		for n := range 2 * maxStrangers {
			b.Owner = "ip:" + strconv.Itoa(from+n)
			send(t, s, now, false, 1, b)
		}
	}
	swarm(start(), 0, limiter.Bucket{Name: "day", Quota: 5000, Window: day})
	assert.Zero(t, countRecords(t, s))
	swarm(start(), 0, downloads)
	assert.Equal(t, maxStrangers, countRecords(t, s))
	s = reopen(t, s)
	swarm(start(), 1e6, downloads)
	assert.Equal(t, maxStrangers, countRecords(t, s))

	send(t, s, start(), false, 1, guesses)
	send(t, s, start(), false, 1, guesses)
	send(t, s, start(), false, 1, annsMonth)
	assert.Equal(t, maxStrangers+2, countRecords(t, s), "blocks and accounts have room of their own")
	send(t, s, start().Add(100*day), false, 1, monthOf("account:bob"))
	countRecords(t, s)
	send(t, s, start().Add(100*day), false, 1, monthOf("account:bob"))
	assert.Equal(t, 1, countRecords(t, s), "records that have ended are deleted")
}

func TestABadFileIsRefusedAndLeftAlone(t *testing.T) {
	s := open(t, newPath(t))
	for n := range 2000 {
		send(t, s, start(), false, 1, monthOf("account:"+strconv.Itoa(n)))
	}
	_, err := Open(s.path)
	require.ErrorContains(t, err, "locked by another process")
	require.NoError(t, s.Close())
	good := readFile(t, s.path)
	edited := func(edit func(*bolt.Tx) error) []byte {
		path := newPath(t)
		require.NoError(t, os.WriteFile(path, good, 0o600))
		db, err := bolt.Open(path, 0o600, nil)
		require.NoError(t, err)
		require.NoError(t, db.Update(edit))
		require.NoError(t, db.Close())
		return readFile(t, path)
	}
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"empty":           {nil, "it is empty"},
		"cut in its head": {good[:5000], "cut short"},
		"cut further on":  {good[:100_000], "cut short"},
		"a policy":        {bytes.Repeat([]byte("mode: enforce\n"), 5000), "no state file"},
		"a changed byte":  {bytes.Replace(good, []byte("account:1999"), []byte("account:2999"), 1), "not as it was written"},
		"zeroed pages":    {append(bytes.Clone(good[:50_000]), make([]byte, len(good)-50_000)...), "damaged"},
		"newer": {edited(func(tx *bolt.Tx) error {
			return tx.Bucket([]byte(metaBucket)).Put([]byte(formatKey), []byte("2"))
		}), "newer release"},
		"foreign": {edited(func(tx *bolt.Tx) error { return tx.DeleteBucket([]byte(metaBucket)) }), "another program's"},
	} {
		path := newPath(t)
		require.NoError(t, os.WriteFile(path, c.data, 0o600))
		_, err := Open(path)
		require.ErrorContains(t, err, c.want, name)
		require.ErrorContains(t, err, path, name)
		assert.True(t, bytes.Equal(c.data, readFile(t, path)), name)
	}
	_, err = Open(filepath.Join(newPath(t), "state.db"))
	require.ErrorContains(t, err, "cannot be created")
	_, err = Open(t.TempDir())
	require.ErrorContains(t, err, "it is a folder")
}

func TestAFullDiskStopsNothingAndLosesNothing(t *testing.T) {
	log := new(testenv.Log)
	s, err := Config{Logger: log.Logger()}.Open(newPath(t))
	require.NoError(t, err)
	setRoom := func(bytes int) {
		s.saving.Lock()
		defer s.saving.Unlock()
		s.file.db.MaxSize = bytes
	}
	setRoom(64 << 10)
	for round := range 2 {
		for n := range 2000 {
			require.EqualValues(t, round+1, send(t, s, start(), false, 1, monthOf("account:"+strconv.Itoa(n))).Spent)
		}
		require.Error(t, s.save())
	}
	require.ErrorContains(t, s.unsaved(), "cannot be written")
	assert.Equal(t, 1, log.Count("kept only in memory"))

	setRoom(0)
	assert.Equal(t, 2000, countRecords(t, s))
	require.NoError(t, s.unsaved())
	assert.EqualValues(t, 2, send(t, reopen(t, s), start(), true, 0, monthOf("account:7")).Spent)
}

// BenchmarkReopen opens the monthly quotas of a million accounts.
func BenchmarkReopen(b *testing.B) {
	s := open(b, newPath(b))
	for n := range 1_000_000 {
		send(b, s, start(), false, 1, monthOf("account:"+strconv.Itoa(n)))
	}
	require.NoError(b, s.Close())
	for b.Loop() {
		again, err := Open(s.path)
		require.NoError(b, err)
		require.EqualValues(b, 1, send(b, again, start(), true, 0, monthOf("account:999999")).Spent)
		require.NoError(b, again.Close())
	}
}
