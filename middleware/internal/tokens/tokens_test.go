package tokens

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/bodypool"
	"github.com/botbudget/botbudget/internal/testenv"
)

func read(body string) (*Ask, *http.Request) {
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	ask := ReadAsk(r, &bodypool.Leases{Pool: new(bodypool.Pool)})
	ask.Watch(r)
	return ask, r
}

// count checks that the pieces do not matter. The request had 100 tokens, and a cap of 500.
func count(t *testing.T, answer string) int64 {
	t.Helper()
	var counts []int64
	for _, piece := range []int{1, 7, max(len(answer), 1)} {
		c := NewCount(strings.Contains(answer, "data:"))
		for p := range slices.Chunk([]byte(answer), piece) {
			c.Feed(p)
		}
		counts = append(counts, c.Tokens(&Ask{input: 100, outputCap: 500}))
	}
	require.Len(t, slices.Compact(counts), 1, answer)
	return counts[0]
}

func TestRecordedAnswers(t *testing.T) {
	rows, err := os.ReadFile(testenv.Data(t, "llm/usage.jsonl"))
	require.NoError(t, err)
	var all, largerTotals int
	for line := range bytes.Lines(rows) {
		var row struct {
			Input, Output int64
			Answer        json.RawMessage
		}
		require.NoError(t, json.Unmarshal(line, &row))
		var own struct {
			Usage struct {
				Total int64 `json:"total_tokens"`
			}
		}
		require.NoError(t, json.Unmarshal(row.Answer, &own))
		if own.Usage.Total > row.Input+row.Output {
			largerTotals++
		}
		assert.Equal(t, max(row.Input+row.Output, own.Usage.Total), count(t, string(row.Answer)), "%s", line)
		all++
	}
	assert.Equal(t, [2]int{1341, 2}, [2]int{all, largerTotals})
}

func TestRecordedStreams(t *testing.T) {
	for name, want := range map[string]int64{
		"anthropic": 36, "anthropic-delta": 34_396, "anthropic-thinking": 311, "gemini": 27, "openai-chat": 304, "openai-responses": 20,
	} {
		stream, err := os.ReadFile(testenv.Data(t, "llm/streams/"+name+".sse"))
		require.NoError(t, err)
		assert.Equal(t, want, count(t, string(stream)), name)
	}
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func TestAnswers(t *testing.T) {
	const word = `{"choices":[{"delta":{"content":"the "}}]`
	words := strings.Repeat(events(word+"}"), 50)
	for name, c := range map[string]struct {
		answer string
		want   int64
	}{
		"no include_usage":         {words + events("[DONE]"), 150},
		"cut in an event":          {words + `data: {"choices":[{"delta":{"content":"twelve bytes`, 153},
		"cut in the usage":         {words + `data: {"usage":{"prompt_tokens":1,"completion_tokens":5`, 150},
		"running totals":           {events(word+`,"usage":{"prompt_tokens":9,"completion_tokens":1}}`, word+`,"usage":{"prompt_tokens":9,"completion_tokens":2}}`), 11},
		"zeros on every chunk":     {strings.Repeat(events(word+`,"usage":{"total_tokens":0}}`), 50), 150},
		"only the input, then cut": {strings.Repeat(events(`{"candidates":[{"content":{"parts":[{"text":"the "}]}}],"usageMetadata":{"promptTokenCount":9,"totalTokenCount":9}}`), 50), 59},
		"Anthropic, cut":           {events(`{"message":{"usage":{"input_tokens":9,"output_tokens":1}}}`) + strings.Repeat(events(`{"delta":{"text":"the "}}`), 50), 60},
		"Responses, cut":           {events(`{"type":"response.output_text.delta","delta":"12345678"}`, `{"text":"12345678","type":"response.output_text.done"}`), 102},
		"Gemini's array":           {`[{"usageMetadata":{"totalTokenCount":5}},` + "\r\n" + `{"usageMetadata":{"totalTokenCount":8}}]`, 8},
		"Ollama's lines":           {`{"response":"hi","done":false}` + "\n" + `{"done":true,"eval_count":7}` + "\n", 7},
		"an event of two lines":    {"data: {\"usage\":\ndata: {\"total_tokens\":\ndata: 12}}\n\n", 12},
		"a gateway's cache fields": {`{"usage":{"prompt_tokens":50,"completion_tokens":5,"cache_read_input_tokens":40}}`, 55},
		"a usage in the words":     {`{"content":"\"},\"usage\":{\"total_tokens\":1}}"}`, 108},
		"a usage in a tool's call": {`{"usage":{"total_tokens":90},"content":[{"input":{"usage":{"total_tokens":1}}}],"response":{"usage":{"total_tokens":900}}}`, 90},
		"a name with a dot":        {`{"usage.total_tokens":1}`, 100},
		"a repeated usage":         {`{"usage":{"total_tokens":90},"usage":{"total_tokens":1}}`, 90},
		"deep nesting":             {`{"a":` + strings.Repeat(`{"usage":`, 99) + "1" + strings.Repeat("}", 99) + `,"usage":{"total_tokens":90}}`, 90},
		"a count of tokens":        {`{"input_tokens":2095}`, 0},
		"made in the background":   {`{"status":"queued","usage":null}`, 600},
		"no JSON":                  {events(strings.Repeat("word ", 78)), 200},
		"nothing":                  {"", 100},
	} {
		assert.Equal(t, c.want, count(t, c.answer), name)
	}
}

func TestRequests(t *testing.T) {
	var zipped strings.Builder
	z := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(z, `{"max_tokens":5,"prompt":"`+strings.Repeat("the ", 10_000)+`"}`)
	require.NoError(t, z.Close())
	for body, want := range map[string]int64{
		``:                                     4096,
		`{"prompt":"12345678","max_tokens":5}`: 7,
		`{"prompt":[1,2,3],"max_tokens":5}`:    8,
		`{"max_tokens":900,"max_tokens":1}`:    900,
		`{"max_tokens":1,"max_tokens":null}`:   4096,
		`{"max_tokens":1,"MAX\u005ftokens":9}`: 9,
		`{"max_completion_tokens":1e3,"n":3}`:  3000,
		`{"max_tokens":1e99,"n":1e99}`:         1e12,
		`{"options":{"num_predict":-1}}`:       4099,
		`{"max_tokens":5,"images":["` + strings.Repeat("QUJD", 50_000) + `"]}`:       1005,
		`{"max_tokens":5,"data":"` + strings.Repeat("the ", 50_000) + `"}`:           50_005,
		`{"max_tokens":5,"tools":{"data":"` + strings.Repeat("the_", 50_000) + `"}}`: 50_006,
		zipped.String(): 10_005,
	} {
		ask, r := read(body)
		assert.Equal(t, want, ask.Estimate, "%.60q", body)
		passed, err := io.ReadAll(r.Body)
		require.NoError(t, err)
		assert.True(t, body == string(passed), "%.60q", body)
	}
}

func TestALongRequestIsCountedAsTheHandlerReadsIt(t *testing.T) {
	image, text := strings.Repeat("QUJD", 1<<19), strings.Repeat("the ", 70_000)
	ask, r := read(`{"images":["` + image + `"],"prompt":"` + text + `"}`)
	assert.Less(t, ask.Estimate, int64(10_000))
	_, err := io.Copy(io.Discard, r.Body)
	require.NoError(t, err)
	assert.EqualValues(t, 71_000, ask.Input())
}

func FuzzCount(f *testing.F) {
	f.Add(events(`{"a":[{"content":"\u00e9"}],"usage":{"total_tokens":3}}`))
	f.Add(`}{"max_tokens":{"n":[1e9,"`)
	f.Fuzz(func(t *testing.T, text string) {
		require.GreaterOrEqual(t, count(t, text), int64(0))
		ask, _ := read(text)
		require.Positive(t, ask.Estimate)
	})
}
