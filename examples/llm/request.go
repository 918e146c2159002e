package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

const (
	maxBodyBytes     = 1 << 20
	bytesPerToken    = 4 // the usual rule of thumb for English
	defaultMaxTokens = 1024
	largestMaxTokens = 128_000
)

var errTooLarge = fmt.Errorf("the body is larger than %d bytes", maxBodyBytes)

// A request holds the fields of both APIs that the toy model reads.
type request struct {
	System   content `json:"system"`
	Messages []struct {
		Content content `json:"content"`
	} `json:"messages"`
	MaxTokens           *int64 `json:"max_tokens"`
	MaxCompletionTokens *int64 `json:"max_completion_tokens"` // OpenAI's newer name
	Stream              bool   `json:"stream"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

func (r *request) maxTokens() int64 {
	if n := cmp.Or(r.MaxCompletionTokens, r.MaxTokens); n != nil {
		return *n
	}
	return defaultMaxTokens
}

// content is a list of blocks, for which a plain string is shorthand.
type content []block

type block struct {
	Text         string    `json:"text"`
	CacheControl *struct{} `json:"cache_control"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]block)(c))
	}
	*c = make(content, 1)
	return json.Unmarshal(data, &(*c)[0].Text)
}

// estimate guesses the prompt's tokens from its size, and adds the most that the
// answer may use. A request that the handler will reject costs the minimum.
func estimate(r *http.Request) int64 {
	var seen bytes.Buffer
	req, err := readRequest(io.TeeReader(r.Body, &seen))
	size := int64(seen.Len())
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(&seen, r.Body), r.Body}
	if err != nil {
		return 1
	}
	return size/bytesPerToken + req.maxTokens()
}

func readRequest(body io.Reader) (*request, error) {
	data, err := io.ReadAll(io.LimitReader(body, maxBodyBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the body: %w", err)
	}
	if len(data) > maxBodyBytes {
		return nil, errTooLarge
	}
	var req request
	if err := json.Unmarshal(data, &req); err != nil {
		return nil, fmt.Errorf("the body is not a chat request: %w", err)
	}
	if len(req.Messages) == 0 {
		return nil, errors.New("messages must hold at least one message")
	}
	if n := req.maxTokens(); n < 1 || n > largestMaxTokens {
		return nil, fmt.Errorf("max_tokens must be from 1 to %d", largestMaxTokens)
	}
	return &req, nil
}
