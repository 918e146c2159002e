package disguise

import (
	"bytes"
	"net/http"
	"path"
	"regexp"
	"strings"

	"github.com/botbudget/botbudget/middleware/internal/answer"
	"github.com/botbudget/botbudget/middleware/internal/route"
)

// largestPreflight is far more than the "OK" or "{}" that some servers send.
const largestPreflight = 1 << 10

// IsPage reports whether a request that was taken for an asset, a preflight or an
// ACME challenge got a page or data.
func IsPage(r *http.Request, status int, a answer.Content) bool {
	if status/100 != 2 {
		return false
	}
	if r.Method == http.MethodOptions && (a.Size == 0 || a.Size > largestPreflight || a.AllowsCORS || isMethodList(a.Start)) {
		return a.Size > largestPreflight
	}
	if r.Method != http.MethodOptions && route.IsDownload(r.URL.Path) && status != http.StatusPartialContent {
		return true
	}
	start := bytes.ToLower(bytes.TrimSpace(a.Start))
	ext := strings.ToLower(path.Ext(r.URL.Path))
	mediaType, _, _ := strings.Cut(strings.ToLower(a.Type), ";")
	switch mediaType = strings.TrimSpace(mediaType); mediaType {
	case "text/html", "text/csv", "text/tab-separated-values", "text/markdown", "text/calendar", "text/event-stream",
		"application/x-ndjson", "application/jsonl", "application/json-seq", "application/yaml", "application/x-yaml", "text/yaml",
		"application/msgpack", "application/x-msgpack", "application/cbor", "application/vnd.ms-excel":
		return true
	case "image/svg+xml", "application/dash+xml", "application/manifest+json", "model/gltf+json":
		return false
	case "application/xml", "text/xml":
		return ext != ".mpd" && ext != ".svg"
	case "application/protobuf", "application/x-protobuf":
		return ext != ".pbf" && ext != ".mvt" && !route.IsDownload(r.URL.Path)
	case "application/pdf":
		return ext != ".pdf"
	case "application/json":
		return !isJSONAsset(ext, start)
	case "", "text/plain":
		return !isJSONAsset(ext, start) && hasAnyPrefix(start, `{"`, "[{", "<!doctype html", "<html")
	}
	return strings.HasSuffix(mediaType, "+json") || strings.HasSuffix(mediaType, "+xml") ||
		strings.HasPrefix(mediaType, "application/vnd.openxmlformats-")
}

// jsonAssets matches how each kind of asset that is written in JSON begins.
var jsonAssets = map[string]*regexp.Regexp{
	// A body that is compressed or was not seen gets the benefit of the doubt.
	".map":  regexp.MustCompile(`^($|[^{\[])|"version"\s*(:\s*(3\s*[,}]|3?$)|$)|"(mappings|sources)"|^\{\s*"file"`),
	".gltf": regexp.MustCompile(`^\{\s*"(asset|accessors|extensionsused)"`),
}

func isJSONAsset(ext string, start []byte) bool {
	begins := jsonAssets[ext]
	return begins != nil && begins.Match(start)
}

// isMethodList matches the body with which Express answers any OPTIONS.
func isMethodList(body []byte) bool {
	return len(body) > 0 && len(bytes.Trim(body, "ABCDEFGHIJKLMNOPQRSTUVWXYZ, ")) == 0
}

func hasAnyPrefix(b []byte, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if bytes.HasPrefix(b, []byte(prefix)) {
			return true
		}
	}
	return false
}
