// Package model is a language model for tests. It speaks OpenAI's and Anthropic's chat APIs.
package model

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// Every call uses Input tokens, and each Word of its answer one more.
const (
	Input = 60
	Word  = "the "
)

// A Server answers /v1/messages as Anthropic does, and any other path as OpenAI does.
type Server struct {
	Words int
	// Pause comes before a stream ends.
	Pause time.Duration
	// BeforeWord, if set, may end a stream by returning false.
	BeforeWord func(r *http.Request, n int) bool
}

type call struct {
	Stream        bool `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

func (s Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var c call
	if err := json.NewDecoder(r.Body).Decode(&c); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if c.Stream {
		w.Header().Set("Content-Type", "text/event-stream")
	}
	if r.URL.Path == "/v1/messages" {
		s.asAnthropic(w, r, c)
	} else {
		s.asOpenAI(w, r, c)
	}
}

// stream sends an event for each word, and reports whether it got to the end.
func (s Server) stream(w http.ResponseWriter, r *http.Request, event string) bool {
	for n := range s.Words {
		if s.BeforeWord != nil && !s.BeforeWord(r, n) {
			return false
		}
		fmt.Fprintf(w, event+"\n\n", Word)
		_ = http.NewResponseController(w).Flush()
	}
	time.Sleep(s.Pause)
	return true
}

func (s Server) asOpenAI(w http.ResponseWriter, r *http.Request, c call) {
	const head = `{"id":"c","model":"m","created":1,`
	usage := fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}}`, Input, s.Words, Input+s.Words)
	if !c.Stream {
		fmt.Fprintf(w, head+`"choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":%q}}],%s`,
			strings.Repeat(Word, s.Words), usage)
		return
	}
	if !s.stream(w, r, "data: "+head+`"choices":[{"index":0,"delta":{"role":"assistant","content":%q}}],"usage":null}`) {
		return
	}
	fmt.Fprint(w, "data: "+head+`"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}`+"\n\n")
	if c.StreamOptions.IncludeUsage {
		fmt.Fprint(w, "data: "+head+`"choices":[],`+usage+"\n\n")
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func (s Server) asAnthropic(w http.ResponseWriter, r *http.Request, c call) {
	const message = `{"id":"m","type":"message","role":"assistant","model":"m","content":[%s],"usage":{"input_tokens":%d,"output_tokens":%d}}`
	if !c.Stream {
		fmt.Fprintf(w, message, fmt.Sprintf(`{"type":"text","text":%q}`, strings.Repeat(Word, s.Words)), Input, s.Words)
		return
	}
	event := func(kind, rest string) string {
		return fmt.Sprintf("event: %s\ndata: {\"type\":%q%s}", kind, kind, rest)
	}
	fmt.Fprint(w, event("message_start", `,"message":`+fmt.Sprintf(message, "", Input, 1)), "\n\n")
	fmt.Fprint(w, event("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`), "\n\n")
	if !s.stream(w, r, event("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":%q}`)) {
		return
	}
	fmt.Fprint(w, event("content_block_stop", `,"index":0`), "\n\n")
	fmt.Fprint(w, event("message_delta", fmt.Sprintf(`,"delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":%d}`, s.Words)), "\n\n")
	fmt.Fprint(w, event("message_stop", ""), "\n\n")
}
