package replay

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/accesslog"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/robots"
	"github.com/botbudget/botbudget/middleware"
)

func liveHeap() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// Every caller, name and endpoint is new, which is the worst case for each table.
func TestMemoryIsFlat(t *testing.T) {
	rules := robots.Parse("User-agent: *\nDisallow: /\n")
	cfg := Config{Robots: rules, Policy: middleware.Config{MaxCallers: 1000}}
	e, err := newEngine(cfg.Policy)
	require.NoError(t, err)
	defer e.close()
	tally := newTally(cfg)
	tally.callers = newCallerTable(1000)

	n := 0
	feed := func(callers int) int64 {
		for range callers {
			n++
			entry := accesslog.Entry{
				Time: time.Unix(1e9+int64(n), 0), Addr: netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)}),
				Method: "GET", Target: fmt.Sprint("/page?", n), Status: 500, UserAgent: fmt.Sprint("Semrush", n, "Bot/1"),
			}
			for range 2 {
				tally.add(&entry, e.decide(&entry), 100)
			}
		}
		return liveHeap()
	}
	before := feed(5 * tracked) // enough to fill the tape
	assert.Less(t, feed(12*tracked)-before, int64(512<<10), "bytes kept for 49,152 more callers")

	r := tally.report(accesslog.Stats{})
	assert.EqualValues(t, n, r.Suggestions[0].Callers, "forgotten callers still count")
	assert.Len(t, r.Notes, 3)
}

func TestBatchIsBoundedInBytes(t *testing.T) {
	log := strings.Repeat(line(0, "192.0.2.1", "GET /", 200, strings.Repeat("x", batchBytes/4)), 10)
	reader := accesslog.NewReader([]accesslog.Source{{Name: "long", Reader: strings.NewReader(log)}}, 0)
	filled, err := fill(reader, make(batch, batchSize))
	require.NoError(t, err)
	assert.Equal(t, 4, len(filled)) //nolint:testifylint // Len would print the lines
}

func TestNothingToReplay(t *testing.T) {
	run := func(logs ...string) error {
		var sources []accesslog.Source
		for _, log := range logs {
			sources = append(sources, accesslog.Source{Name: "a.log", Reader: strings.NewReader(log)})
		}
		_, err := Run(t.Context(), Config{}, sources)
		return err
	}
	require.ErrorContains(t, run(""), "a.log is empty")
	require.ErrorContains(t, run("\ufeff\r\n \n"), "Caddy")
	require.ErrorContains(t, run("", "\n"), "every log is empty")
	require.NoError(t, run("", line(0, "192.0.2.1", "GET /", 200, firefox)), "a log just rotated")
}

// BenchmarkReplay covers parsing, ordering, deciding and counting.
func BenchmarkReplay(b *testing.B) {
	const lines = 200_000
	rng := rand.New(rand.NewPCG(1, 2))
	client := rand.NewZipf(rng, 1.1, 4, 20_000)
	agents := []string{firefox, firefox, firefox, googlebot, ahrefs, "curl/8.5.0"}
	paths := []string{"GET /articles/%d", "GET /search?q=%d", "GET /static/%d.css", "POST /v1/items/%d"}
	statuses := []int{200, 200, 200, 200, 200, 200, 200, 304, 404, 500}
	var log bytes.Buffer
	for i := range lines {
		c, at := client.Uint64(), time.Duration(i+rng.IntN(100))*20*time.Millisecond
		log.WriteString(line(at, fmt.Sprintf("198.18.%d.%d", c>>8, c&255),
			fmt.Sprintf(paths[rng.IntN(len(paths))], rng.IntN(5000)), statuses[rng.IntN(len(statuses))], agents[int(c)%len(agents)]))
	}
	b.ReportAllocs()
	for b.Loop() {
		r, err := Run(b.Context(), Config{}, []accesslog.Source{{Name: "bench", Reader: bytes.NewReader(log.Bytes())}})
		require.NoError(b, err)
		require.EqualValues(b, lines, r.Requests)
	}
	b.ReportMetric(lines*float64(b.N)/b.Elapsed().Seconds(), "lines/s")
}
