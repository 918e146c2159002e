package main

import (
	"crypto/rand"
	"net/http"
	"time"

	"github.com/botbudget/botbudget/middleware"
)

type openAIUsage struct {
	Prompt     int64 `json:"prompt_tokens"`
	Completion int64 `json:"completion_tokens"`
	Total      int64 `json:"total_tokens"`
}

func serveOpenAI(w http.ResponseWriter, r *http.Request) {
	req, err := readRequest(r.Body)
	if err != nil {
		writeError(w, err)
		return
	}
	c := complete(req)
	prompt := c.input + c.cacheWritten
	usage := openAIUsage{Prompt: prompt, Completion: c.output(), Total: prompt + c.output()}
	finish := "stop"
	if c.truncated {
		finish = "length"
	}
	id, created := "chatcmpl-"+rand.Text(), time.Now().Unix()
	envelope := func(kind string, usage *openAIUsage, choices []object) object {
		return object{"id": id, "object": kind, "created": created, "model": modelName, "choices": choices, "usage": usage}
	}

	if !req.Stream {
		middleware.ReportCost(r.Context(), usage.Total)
		message := object{"role": "assistant", "content": c.text()}
		writeJSON(w, http.StatusOK, envelope("chat.completion", &usage, []object{{"index": 0, "message": message, "finish_reason": finish}}))
		return
	}

	const kind = "chat.completion.chunk"
	chunk := func(delta object, finish *string) object {
		return envelope(kind, nil, []object{{"index": 0, "delta": delta, "finish_reason": finish}})
	}
	s := newStream(w, r)
	s.send(chunk(object{"role": "assistant", "content": ""}, nil))
	for _, token := range c.tokens {
		if !s.send(chunk(object{"content": token}, nil)) {
			break
		}
	}
	if !s.send(chunk(object{}, &finish)) {
		return // usage comes last, so a cut stream keeps its estimate
	}
	// The caller chooses whether it sees the usage, not whether it pays for it.
	middleware.ReportCost(r.Context(), usage.Total)
	if req.StreamOptions.IncludeUsage {
		s.send(envelope(kind, &usage, []object{}))
	}
	s.write([]byte("data: [DONE]\n\n"))
}
