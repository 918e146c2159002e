package main

import (
	"crypto/rand"
	"net/http"

	"github.com/botbudget/botbudget/middleware"
)

type anthropicUsage struct {
	Input         int64 `json:"input_tokens"`
	CacheCreation int64 `json:"cache_creation_input_tokens"`
	CacheRead     int64 `json:"cache_read_input_tokens"` // the toy model never reads its cache
	Output        int64 `json:"output_tokens"`
}

// total adds all four counts, because input_tokens leaves out the cached ones.
func (u anthropicUsage) total() int64 { return u.Input + u.CacheCreation + u.CacheRead + u.Output }

func serveAnthropic(w http.ResponseWriter, r *http.Request) {
	req, err := readRequest(r.Body)
	if err != nil {
		writeError(w, err)
		return
	}
	c := complete(req)
	usage := anthropicUsage{Input: c.input, CacheCreation: c.cacheWritten}
	stop := "end_turn"
	if c.truncated {
		stop = "max_tokens"
	}
	message := func(content []object, stop *string) object {
		return object{
			"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": modelName,
			"content": content, "stop_reason": stop, "stop_sequence": nil, "usage": usage,
		}
	}

	if !req.Stream {
		usage.Output = c.output()
		middleware.ReportCost(r.Context(), usage.total())
		writeJSON(w, http.StatusOK, message([]object{{"type": "text", "text": c.text()}}, &stop))
		return
	}

	s := newStream(w, r)
	s.send(object{"type": "message_start", "message": message([]object{}, nil)})
	s.send(object{"type": "content_block_start", "index": 0, "content_block": object{"type": "text", "text": ""}})
	for _, token := range c.tokens {
		if !s.send(object{"type": "content_block_delta", "index": 0, "delta": object{"type": "text_delta", "text": token}}) {
			break
		}
	}
	if !s.send(object{"type": "content_block_stop", "index": 0}) {
		return // the output count comes last, so a cut stream keeps its estimate
	}
	// The counts of message_delta are cumulative: they replace message_start's.
	usage.Output = c.output()
	middleware.ReportCost(r.Context(), usage.total())
	s.send(object{"type": "message_delta", "delta": object{"stop_reason": stop, "stop_sequence": nil}, "usage": usage})
	s.send(object{"type": "message_stop"})
}
