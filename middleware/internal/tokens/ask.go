// Package tokens counts the tokens of a call to a language model, from its request and its
// answer as they pass. It knows the formats of OpenAI, Anthropic, Gemini, Bedrock and Ollama.
package tokens

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"sync"

	"github.com/botbudget/botbudget/internal/bodypool"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/body"
)

const (
	bytesPerToken = 4
	// defaultCap stands for the output of a request that sets no cap.
	defaultCap = 4096
	// An image or a file in base64 counts as attachmentTokens, whatever its size.
	attachmentTokens = 1000
	// maxPeek is how much of a request is read before it is admitted, and maxInflated how
	// much that may become.
	maxPeek, maxInflated = 1 << 20, 16 << 20
	// mostChoices keeps a product from overflowing.
	mostChoices = 1 << 10
)

func inTokens(size int64) int64 { return (size + bytesPerToken - 1) / bytesPerToken }

// An Ask is what a request says of its size.
type Ask struct {
	// Estimate is its input and the most output that it allows.
	Estimate int64
	// outputCap is that output.
	outputCap, input int64
	// rest is nil unless the body was too long to read ahead.
	rest *reader
}

// ReadAsk looks at the start of r's body. r must be the middleware's own copy.
func ReadAsk(r *http.Request, leases *bodypool.Leases) *Ask {
	start, whole := body.Start(r, maxPeek, leases)
	var found prompt
	if z, err := gzip.NewReader(bytes.NewReader(start)); err == nil {
		_, _ = io.Copy(&found, io.LimitReader(z, maxInflated)) // as much as can be read
	} else {
		_, _ = found.Write(start)
	}
	a := &Ask{input: found.tokens(), outputCap: found.outputCap()}
	input := a.input
	if !whole {
		a.rest = new(reader)
		// The rest is taken to be like the start.
		input = int64(float64(input) * max(float64(r.ContentLength)/float64(len(start)+1), 1))
	}
	a.Estimate = min(min(input, limiter.MaxQuota)+a.outputCap, limiter.MaxQuota)
	return a
}

// Watch counts a long body as the handler reads it. r must be the middleware's own copy.
func (a *Ask) Watch(r *http.Request) {
	if a.rest != nil {
		a.rest.ReadCloser = r.Body
		r.Body = a.rest
	}
}

// Input returns an estimate of the input. It is for use once the handler has ended.
func (a *Ask) Input() int64 {
	if a.rest == nil {
		return a.input
	}
	a.rest.mu.Lock()
	defer a.rest.mu.Unlock()
	return max(a.input, a.rest.found.tokens())
}

// A reader may be read by a goroutine that outlives the handler.
type reader struct {
	io.ReadCloser

	mu    sync.Mutex
	found prompt
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.mu.Lock()
	defer r.mu.Unlock()
	_, _ = r.found.Write(p[:n])
	return n, err
}

// A prompt is what has been found in a request. Of a member that is repeated, the largest
// value counts, since servers differ in which they read.
type prompt struct {
	walker       walker
	size         int64
	cap, choices int64
}

func (p *prompt) Write(piece []byte) (int, error) {
	p.walker.feed(piece, p)
	return len(piece), nil
}

func (p *prompt) tokens() int64 {
	p.walker.end(p)
	return inTokens(p.size)
}

func (p *prompt) outputCap() int64 {
	if p.cap == 0 {
		p.cap = defaultCap
	}
	return p.cap * max(p.choices, 1)
}

func isTopLevel(path []byte) bool { return bytes.LastIndexByte(path, '.') == 0 }

func lastName(path []byte) []byte { return path[bytes.LastIndexByte(path, '.')+1:] }

// name counts the names within tools and schemas, which the model reads too.
func (p *prompt) name(path []byte, t *text) {
	if !isTopLevel(path) {
		p.size += t.size
	}
}

func (p *prompt) text(path []byte, t *text) {
	if isCap(path) {
		p.cap = max(p.cap, defaultCap)
	}
	if t.hasSpace || !holdsAttachment(path) {
		p.size += t.size
		return
	}
	p.size += min(t.size, attachmentTokens*bytesPerToken)
}

// holdsAttachment goes by the whole path, since a tool's schema may use any name.
func holdsAttachment(path []byte) bool {
	switch string(path) {
	case ".messages.content.image_url", ".messages.content.image_url.url", ".messages.content.audio_url.url",
		".messages.content.video_url.url", ".messages.content.input_audio.data", ".messages.content.file.file_data",
		".input.content.image_url", ".input.content.file_data", ".input.output.image_url", ".input.output.file_data",
		".messages.content.source.data", ".messages.content.content.source.data",
		".contents.parts.inlinedata.data", ".contents.parts.inline_data.data",
		".messages.content.image.source.bytes", ".messages.content.document.source.bytes", ".messages.content.video.source.bytes",
		".messages.content.toolresult.content.image.source.bytes",
		".images", ".messages.images":
		return true
	}
	return false
}

func (p *prompt) scalar(path []byte, n int64) {
	switch {
	case isCap(path) && n > 0:
		p.cap = max(p.cap, n)
	case isCap(path):
		p.cap = max(p.cap, defaultCap)
	case isChoices(path):
		p.choices = max(p.choices, min(n, mostChoices))
	case n >= 0:
		p.size += bytesPerToken // a prompt may be a list of tokens' numbers
	}
}

func isCap(path []byte) bool {
	switch string(path) {
	case ".max_tokens", ".max_completion_tokens", ".max_output_tokens", ".options.num_predict", ".inferenceconfig.maxtokens",
		".generationconfig.maxoutputtokens", ".generation_config.max_output_tokens":
		return true
	}
	return false
}

func isChoices(path []byte) bool {
	switch string(path) {
	case ".n", ".best_of", ".generationconfig.candidatecount", ".generation_config.candidate_count":
		return true
	}
	return false
}

func (*prompt) endDocument() {}
