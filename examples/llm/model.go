package main

import "strings"

const modelName = "echo"

// A completion is the toy model's answer. One word is one token.
type completion struct {
	tokens    []string
	truncated bool
	// The prompt's tokens, in blocks without and with cache_control.
	input, cacheWritten int64
}

// complete repeats the last message, as far as max_tokens allows.
func complete(req *request) completion {
	var c completion
	c.read(req.System)
	var last []string
	for _, m := range req.Messages {
		last = c.read(m.Content)
	}
	c.truncated = int64(len(last)) > req.maxTokens()
	c.tokens = last[:min(int64(len(last)), req.maxTokens())]
	for i := 1; i < len(c.tokens); i++ {
		c.tokens[i] = " " + c.tokens[i]
	}
	return c
}

// read counts a part of the prompt, and returns its words.
func (c *completion) read(part content) []string {
	var all []string
	for _, b := range part {
		words := strings.Fields(b.Text)
		if b.CacheControl != nil {
			c.cacheWritten += int64(len(words))
		} else {
			c.input += int64(len(words))
		}
		all = append(all, words...)
	}
	return all
}

func (c *completion) text() string  { return strings.Join(c.tokens, "") }
func (c *completion) output() int64 { return int64(len(c.tokens)) }
