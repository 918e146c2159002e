package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/botbudget/botbudget/directory"
	"github.com/botbudget/botbudget/internal/fetch"
	"github.com/botbudget/botbudget/signature"
)

// A keySource reads a directory when it is asked for a key. It stands in for
// directory.Cache, which stops waiting before a slow first fetch has ended.
type keySource struct {
	bodies   map[string][]byte // by agent; if there are any, nothing is fetched
	warnings io.Writer
}

// newKeySource reads the files of URL=FILE arguments.
func newKeySource(pairs []string, warnings io.Writer) (keySource, error) {
	s := keySource{bodies: map[string][]byte{}, warnings: warnings}
	for _, pair := range pairs {
		i := strings.LastIndexByte(pair, '=') // the URL's query may hold others
		if i < 0 {
			return s, fmt.Errorf("--keys %q: use URL=FILE, such as https://agent.example=agent.jwks", pair)
		}
		agent, err := signature.NormalizeAgent(pair[:i])
		if err != nil {
			return s, fmt.Errorf("--keys: %w", err)
		}
		if _, given := s.bodies[agent]; given {
			return s, fmt.Errorf("--keys: %s is given twice; put its keys in one file", agent)
		}
		if s.bodies[agent], err = readTextFile(pair[i+1:]); err != nil {
			return s, fmt.Errorf("--keys %q: %w", pair, err)
		}
	}
	return s, nil
}

func (s keySource) Key(ctx context.Context, req signature.KeyRequest) (*signature.Key, error) {
	body, err := s.body(ctx, req)
	if err != nil {
		return nil, err
	}
	set, err := directory.Parse(body)
	if err != nil {
		return nil, err
	}
	for _, cause := range set.Skipped {
		fmt.Fprintf(s.warnings, "botbudget: skipped a key of %s: %q\n", req.Agent, cause)
	}
	if key := set.Find(req.KeyID); key != nil {
		return key, nil
	}
	return nil, signature.ErrUnknownKey
}

func (s keySource) body(ctx context.Context, req signature.KeyRequest) ([]byte, error) {
	if len(s.bodies) == 0 {
		res, err := fetch.Client{}.Get(ctx, fetch.Request{URL: req.URL, Accept: directory.MediaType + ", */*;q=0.1"})
		return res.Body, err
	}
	body, given := s.bodies[req.Agent]
	if !given {
		return nil, fmt.Errorf("no --keys names %s", req.Agent)
	}
	return body, nil
}
