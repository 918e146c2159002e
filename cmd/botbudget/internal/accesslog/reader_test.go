package accesslog

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/botbudget/botbudget/internal/testenv"
)

var start = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)

func readerOf(logs ...string) *Reader {
	var sources []Source
	for i, log := range logs {
		sources = append(sources, Source{Name: fmt.Sprint("log", i), Reader: strings.NewReader(log)})
	}
	return NewReader(sources, time.Minute)
}

// drain reads to the first error, checking what holds for every input.
func drain(t require.TestingT, r *Reader) (entries []Entry, err error) {
	for {
		e, err := r.Next()
		if err != nil {
			stats := r.Stats()
			require.Equal(t, stats.Lines, stats.Entries+stats.Blank+stats.Skipped)
			require.True(t, slices.IsSortedFunc(entries, byTime))
			if errors.Is(err, io.EOF) {
				require.Len(t, entries, int(stats.Entries))
			}
			return entries, err
		}
		entries = append(entries, e)
	}
}

func byTime(a, b Entry) int { return a.Time.Compare(b.Time) }

func readAll(t require.TestingT, logs ...string) ([]Entry, Stats) {
	r := readerOf(logs...)
	entries, err := drain(t, r)
	require.ErrorIs(t, err, io.EOF)
	return entries, r.Stats()
}

func logAt(seconds ...int) string {
	var log strings.Builder
	for i, s := range seconds {
		fmt.Fprintf(&log, "192.0.2.1 - - [%s] \"GET /%d HTTP/1.1\" 200 1 \"-\" \"a\"\n", start.Add(time.Duration(s)*time.Second).Format(commonTime), i)
	}
	return log.String()
}

func steady(from, n int) string {
	seconds := make([]int, n)
	for i := range seconds {
		seconds[i] = from + i
	}
	return logAt(seconds...)
}

func zipped(s string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, s)
	_ = w.Close()
	return b.String()
}

func TestSavedForms(t *testing.T) {
	clean := logAt(0, 2, 1) + "\n" + caddyLine + "\n"
	want, wantStats := readAll(t, clean)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, log := range map[string]string{
		"CRLF":          strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":            strings.ReplaceAll(clean, "\n", "\r"),
		"marks":         "\ufeff" + strings.Replace(clean, "\n", "\n\ufeff", 1),
		"UTF-16":        utf16,
		"colours":       "\x1b[32m" + strings.Replace(clean, " ", "\x1b[0m ", 1),
		"journal":       "Mar 1 10:00:00 web nginx: " + clean,
		"shipped":       strings.NewReplacer(`:503`, `:"503"`, `"size":7`, `"size":7.0`, `1772359200.25`, `"1772359200.25"`).Replace(clean),
		"zeros":         "\x00\x00\x00" + clean,
		"no last LF":    strings.TrimSuffix(clean, "\n"),
		"gzip":          zipped(utf16),
		"gzip members":  zipped(clean[:100]) + zipped(clean[100:]),
		"over-long end": strings.Replace(clean, "\n", " "+strings.Repeat("x", 2*MaxLine)+"\r\n", 1),
	} {
		got, stats := readAll(t, log)
		assert.Equal(t, want, got, name)
		assert.Equal(t, wantStats, stats, name)
	}
}

func TestTruncatedGzip(t *testing.T) {
	log := steady(0, 2000)
	want, _ := readAll(t, log)
	z := zipped(log)
	got, stats := readAll(t, z[:len(z)/2])
	require.Greater(t, len(got), 500)
	assert.Equal(t, want[:len(got)-1], got[:len(got)-1])
	assert.Equal(t, []string{"log0"}, stats.Truncated)
	assert.Positive(t, stats.Skipped)
}

func TestErrors(t *testing.T) {
	_, err := drain(t, readerOf(logAt(0), "\nhello\n"))
	assert.Regexp(t, `^log1 .*combined.*Caddy.*decision log.*line 2: hello$`, err.Error())

	broken := io.MultiReader(strings.NewReader(logAt(0)), iotest.ErrReader(os.ErrClosed))
	_, err = drain(t, NewReader([]Source{{Name: "disk", Reader: broken}}, 0))
	require.ErrorIs(t, err, os.ErrClosed)
	require.ErrorContains(t, err, "disk")

	got, _ := readAll(t, "", "\n \n", zipped(""))
	assert.Empty(t, got)
}

func TestMergeIsAStableSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var logs []string
		var want []Entry
		for range rapid.IntRange(1, 4).Draw(t, "sources") {
			var seconds []int
			now := 0
			for _, step := range rapid.SliceOfN(rapid.IntRange(0, 90), 0, 40).Draw(t, "steps") {
				now += step
				seconds = append(seconds, now-rapid.IntRange(0, 60).Draw(t, "delay"))
			}
			logs = append(logs, strings.ReplaceAll(logAt(seconds...), `"a"`, fmt.Sprintf(`"%d"`, len(logs))))
			for line := range strings.Lines(logs[len(logs)-1]) {
				var e Entry
				new(parser).parseCommon(line, &e)
				want = append(want, e)
			}
		}
		slices.SortStableFunc(want, byTime)
		got, stats := readAll(t, logs...)
		require.Equal(t, want, got)
		require.Zero(t, stats.Late)
	})
}

func TestStrayTimes(t *testing.T) {
	const wild = 1e9
	for _, c := range []struct {
		in, want []int
		late     int64
	}{
		{[]int{0, 100, 200, 300, 400, 500, 5}, []int{0, 100, 200, 200, 300, 400, 500}, 1},
		{[]int{0, 9, wild, 3, 1, 20}, []int{0, 1, 3, 9, 9, 20}, 1},
		{[]int{wild, 5, 3, 7}, []int{3, 5, 5, 7}, 1},
		{[]int{5, -wild, 3, 7}, []int{3, 5, 5, 7}, 1},
		{[]int{9, 7200, 3, 1, 20}, []int{1, 3, 9, 20, 7200}, 0},
		{[]int{0, 1e6, 2e6, 3e6}, []int{0, 1e6, 2e6, 3e6}, 0},
	} {
		entries, stats := readAll(t, logAt(c.in...))
		var got []int
		for _, e := range entries {
			got = append(got, int(e.Time.Sub(start).Seconds()))
		}
		assert.Equal(t, c.want, got, c.in)
		assert.Equal(t, c.late, stats.Late, c.in)
	}
}

func TestReadsLittleAhead(t *testing.T) {
	readAhead := func(logs ...string) int64 {
		r := readerOf(logs...)
		_, err := r.Next()
		require.NoError(t, err)
		return r.Stats().Entries
	}
	assert.Less(t, readAhead(steady(2000, 1000), steady(1000, 1000), steady(0, 1000)), int64(80))
	assert.Less(t, readAhead(strings.Repeat(logAt(0), MaxHeld+100)), int64(MaxHeld+10))
	assert.Less(t, readAhead(strings.Repeat(combinedLine+strings.Repeat(" ", MaxLine)+"\n", 72)), int64(70))
}

func TestPublicLogs(t *testing.T) {
	for name, want := range map[string]struct{ lines, notHTTP int }{"blog-2015.log": {10000, 0}, "site-2025.log": {4775, 28}} {
		log, err := os.ReadFile(testenv.Data(t, "logs/"+name))
		require.NoError(t, err)
		got, stats := readAll(t, string(log))
		n := int64(want.lines)
		assert.Equal(t, Stats{Lines: n, Entries: n, Formats: map[string]int64{"combined": n}}, stats)
		assert.False(t, slices.ContainsFunc(got, func(e Entry) bool { return !e.Addr.IsValid() }))
		assert.Len(t, slices.DeleteFunc(got, func(e Entry) bool { return !e.NotHTTP }), want.notHTTP)
	}
}

func decisionLines(tb testing.TB) []string {
	log, err := os.ReadFile("testdata/decisions-v1.log")
	require.NoError(tb, err)
	return strings.Split(string(log), "\n")[1:3]
}

func FuzzReader(f *testing.F) {
	for _, seed := range append(decisionLines(f), combinedLine, caddyLine, zipped(logAt(9, 1e9, 0))) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, log string) {
		r := readerOf(log, logAt(0, 1))
		_, _ = drain(t, r)
		text := r.Stats().FirstSkipped.Text
		require.Equal(t, printable(text), text)
	})
}

func BenchmarkReader(b *testing.B) {
	const lines = 50_000
	var combined strings.Builder
	for i := range lines {
		at := start.Add(time.Duration(i/20-i%7/6*3) * time.Second)
		combined.WriteString(strings.Replace(combinedLine, stamp, "["+at.Format(commonTime)+"]", 1) + "\n")
	}
	decisions := decisionLines(b)
	for name, log := range map[string]string{
		"combined":      combined.String(),
		"caddy":         strings.Repeat(caddyLine+"\n", lines),
		"decision-json": strings.Repeat(decisions[0]+"\n", lines),
		"decision-text": strings.Repeat(decisions[1]+"\n", lines),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				r := readerOf(log)
				for _, err := r.Next(); err == nil; _, err = r.Next() {
				}
				require.EqualValues(b, lines, r.Stats().Entries)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*lines), "ns/line")
		})
	}
}
