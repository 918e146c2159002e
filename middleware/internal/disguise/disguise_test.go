package disguise

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/botbudget/botbudget/middleware/internal/answer"
)

func get(path string) *http.Request { return httptest.NewRequest(http.MethodGet, path, nil) }

func TestPagesMakeAnEndpointSuspectAndThenTheCaller(t *testing.T) {
	var m Memory
	now, allowance := time.Unix(1e9, 0), func() int64 { return 5 }
	for range streak {
		assert.False(t, m.Suspects("a", get("/search.js"), now, allowance))
		m.NotePage("a", get("/search.js"), now, 0)
	}
	assert.True(t, m.Suspects("a", get("/search.js"), now, allowance))
	assert.False(t, m.Suspects("a", get("/app.js"), now, allowance))
	assert.False(t, m.Suspects("b", get("/search.js"), now, allowance))

	m.NotePage("a", get("/one.js"), now, 0)
	m.NotePage("a", get("/two.js"), now, 0)
	assert.True(t, m.Suspects("a", get("/app.js"), now, allowance))
	assert.False(t, m.Suspects("a", get("/app.js"), now.Add(memory), allowance))
}

func TestIsPageGoesByTheAnswer(t *testing.T) {
	for _, c := range []struct {
		path    string
		status  int
		content answer.Content
		page    bool
	}{
		{"/a.js", 200, answer.Content{Type: "text/javascript"}, false},
		{"/a.js", 200, answer.Content{Type: "Text/HTML; charset=utf-8"}, true},
		{"/a.js", 404, answer.Content{Type: "text/html"}, false},
		{"/a.js", 200, answer.Content{Start: []byte(`{"rows":`)}, true},
		{"/a.js.map", 200, answer.Content{Type: "application/json", Start: []byte(`{"version":3`)}, false},
		{"/a.js.map", 200, answer.Content{Type: "application/json", Start: []byte("{\n  \"version\": 3,\n")}, false},
		{"/a.js.map", 200, answer.Content{Type: "application/json", Start: []byte("\x1f\x8b\x08")}, false},
		{"/7.map", 200, answer.Content{Type: "application/json", Start: []byte(`{"version":"1.0","rows":[`)}, true},
		{"/a.gltf", 200, answer.Content{Type: "application/json", Start: []byte(`{"asset":{`)}, false},
		{"/7.gltf", 200, answer.Content{Type: "application/json", Start: []byte(`{"rows":[`)}, true},
		{"/live.mpd", 200, answer.Content{Type: "application/xml"}, false},
		{"/live.mpd", 200, answer.Content{Type: "application/dash+xml"}, false},
		{"/a.svg", 200, answer.Content{Type: "text/xml"}, false},
		{"/a.svg", 200, answer.Content{Type: "image/svg+xml"}, false},
		{"/7.js", 200, answer.Content{Type: "application/hal+xml"}, true},
		{"/7.js", 200, answer.Content{Type: "application/yaml"}, true},
		{"/7.js", 200, answer.Content{Type: "application/pdf"}, true},
		{"/a.pdf", 206, answer.Content{Type: "application/pdf"}, false},
		{"/7.js", 200, answer.Content{Type: "application/x-protobuf"}, true},
		{"/1/2/3.pbf", 200, answer.Content{Type: "application/x-protobuf"}, false},
	} {
		assert.Equal(t, c.page, IsPage(get(c.path), c.status, c.content), "%+v", c)
	}
}
