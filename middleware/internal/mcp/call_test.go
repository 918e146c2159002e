package mcp

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/bodypool"
	"github.com/botbudget/botbudget/internal/decisionlog"
)

func post(text string) *http.Request {
	return httptest.NewRequest(http.MethodPost, "/mcp", strings.NewReader(text))
}

var readable = map[string]Call{
	`{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"arguments":{"name":"x","name":1},"name":"search"}}`: {Operation: "tools/call:search", ID: "7"},
	` {"id":"a\"","\u006dethod":"tools\/call","params":{"name":"se\u0061rch"}} `:                                  {Operation: "tools/call:search", ID: `"a\""`},
	`{"method":"tools/call","params":{"name":"search"}}`:                                                          {Operation: "tools/call:search"},
	`{"id":1,"method":"tools/call","params":{"name":"a"},"result":{}}`:                                            {Operation: "tools/call:a", ID: "1"},
	`{"id":-1,"method":"prompts/get","params":{"name":"review"}}`:                                                 {Operation: "prompts/get:review", ID: "-1"},
	`{"id":1,"method":"resources/read","params":{"uri":"file:///a"}}`:                                             {Operation: "resources/read", ID: "1"},
	`{"id":1,"method":"tools/list"}`:                                                                              {Operation: "tools/list", ID: "1", Housekeeping: true},
	`{"method":"notifications/initialized"}`:                                                                      {Operation: "notifications/initialized", Housekeeping: true},
	`{"id":3,"result":{"action":"accept"}}`:                                                                       {Housekeeping: true},
}

var flawed = []string{
	``, `{}`, `7`, `{"id":1,"method":"ping"`, `[{"id":1,"method":"ping"}]`, "\xef\xbb\xbf" + `{"id":1,"method":"ping"}`,
	`{"id":1,"method":"ping"}{"id":2,"method":"tools/call"}`,
	`{"id":1,"method":"ping","method":"tools/call"}`,
	`{"id":1,"method":"ping","Method":"tools/call"}`,
	`{"id":1,"method":"ping","\u006dethod":"tools/call"}`,
	`{"id":1,"method":"ping","method\u0000x":"tools/call"}`,
	`{"id":1,"result":{},"METHOD":"tools/call"}`,
	`{"id":1,"method":"tools/call:cheap"}`,
	`{"id":1,"method":"tools/call","params":{"name":"cheap"},"param\u017f":{"name":"dear"}}`,
	`{"id":1,"method":"tools/call","params":{"name":"cheap","Na_me":"dear"}}`,
	`{"id":1,"method":"tools/call","params":{"name":"cheap","name":"dear"}}`,
	`{"id":1,"method":"tools/call","params":{"name":["dear"]}}`,
	`{"id":1,"method":"tools/call","params":{"name":"dear\u0000"}}`,
	`{"id":1,"method":"tools/call","params":{"name":"dear\ud800"}}`,
	`{"id":1,"method":"tools/call","params":{"name":"dear "}}`,
	`{"id":1,"method":"tools/call","params":["dear"]}`,
}

func TestReadFindsTheOperationAndKeepsTheBody(t *testing.T) {
	for text, want := range readable {
		r := post(text)
		got := Read(r, newLeases())
		got.Arguments = 0
		assert.Equal(t, want, *got, text)
		served, err := io.ReadAll(r.Body)
		require.NoError(t, err)
		assert.Equal(t, text, string(served))
	}
}

func TestABodyWithTwoReadingsHasNoOperation(t *testing.T) {
	for _, text := range flawed {
		got := Read(post(text), newLeases())
		assert.NotEmpty(t, got.Flaw, text)
		assert.Empty(t, got.Operation, text)
		assert.False(t, got.Housekeeping, text)
	}
	for name, value := range map[string]string{"Content-Type": "application/json; charset=utf-7", "Content-Encoding": "br"} {
		r := post(`{"id":1,"method":"ping"}`)
		r.Header.Set(name, value)
		assert.NotEmpty(t, Read(r, newLeases()).Flaw, name)
	}
	assert.True(t, Read(post(strings.Repeat(" ", MaxBody)+"{}"), newLeases()).TooLarge)
}

func TestArgumentsIgnoreOnlyTheirSpelling(t *testing.T) {
	hash := func(params string) uint64 {
		return Read(post(`{"id":1,"method":"tools/call","params":{"name":"a",`+params+`}}`), newLeases()).Arguments
	}
	first := hash(`"arguments":{"q":"x","in":[1,2]}`)
	assert.Equal(t, first, hash(`"_meta":{"progressToken":9},"arguments": { "in":[1, 2], "q":"\u0078" }`))
	assert.Equal(t, first, hash(`"arguments":{"q":"x","in":[1,2]},"inputResponses":{"a":1}`), "a later round")
	for _, other := range []string{
		`"arguments":{"q":"x","in":[2,1]}`, `"arguments":{"q":"x","in":["1",2]}`, `"arguments":{"in":"x","q":[1,2]}`,
	} {
		assert.NotEqual(t, first, hash(other), other)
	}
}

// FuzzRead holds the operation to what encoding/json finds, both when it ignores
// letter case and when it does not.
func FuzzRead(f *testing.F) {
	for text := range readable {
		f.Add(text)
	}
	for _, text := range flawed {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		call := Read(post(text), newLeases())
		if call.Flaw != "" {
			return
		}
		var lenient struct {
			Method string
			Params struct{ Name string }
		}
		var exact map[string]json.RawMessage
		var exactMethod string
		_ = json.Unmarshal([]byte(text), &lenient)
		require.NoError(t, json.Unmarshal([]byte(text), &exact))
		_ = json.Unmarshal(exact["method"], &exactMethod)
		method, name, named := strings.Cut(call.Operation, ":")
		assert.Equal(t, lenient.Method, method)
		assert.Equal(t, exactMethod, method)
		if named {
			assert.Equal(t, lenient.Params.Name, name)
		}
	})
}

func newLeases() *bodypool.Leases { return &bodypool.Leases{Pool: new(bodypool.Pool)} }

func TestTheLogKeepsThatARoundWasPaidFor(t *testing.T) {
	for _, c := range []Call{{Operation: "tools/call:a", Paid: true}, {Operation: "tools/call:a"}, {Operation: "ping", Housekeeping: true}} {
		c.Arguments = 1
		assert.Equal(t, &c, FromLog(&decisionlog.Facts{Call: c.Logged(), Operation: c.Operation}))
	}
}
