package answer

import (
	"math"
	"net/http"
	"strings"
	"sync"
)

// A format is how an answer says that it failed.
type format uint8

const (
	opaque format = iota
	jsonBody
	eventStream
	connectStream
	grpc
	grpcWeb
	grpcWebText
)

// formatOf leaves an answer with no Content-Type to be judged by its bytes.
func formatOf(h http.Header) format {
	contentType := firstValue(h, "Content-Type")
	if contentType == "" {
		return jsonBody
	}
	mediaType, _, _ := strings.Cut(contentType, ";")
	mediaType = strings.ToLower(strings.TrimSpace(mediaType))
	switch base, _, _ := strings.Cut(mediaType, "+"); base {
	case "text/event-stream":
		return eventStream
	case "application/connect":
		return connectStream
	case "application/grpc":
		return grpc
	case "application/grpc-web":
		return grpcWeb
	case "application/grpc-web-text":
		return grpcWebText
	}
	if strings.Contains(mediaType, "json") {
		return jsonBody
	}
	return opaque
}

func (f format) isGRPC() bool { return f == grpc || f == grpcWeb || f == grpcWebText }

// isScanned reports whether a body can change what its status says. That of a 4xx
// can be expected; that of a 206 starts anywhere.
func (f format) isScanned(status int) bool {
	switch f {
	case opaque, grpc:
		return false
	case jsonBody:
		return status/100 == 2 && status != http.StatusPartialContent || status/100 == 4
	}
	return status/100 == 2 && status != http.StatusPartialContent
}

func firstValue(h http.Header, canonical string) string {
	if values := h[canonical]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// A scan is the state of reading one body.
type scan struct {
	format   format
	input    sink // nil once it wants no more
	inflater *inflater

	body   message
	events events
	frames frames
	text   webText
}

var scans = sync.Pool{New: func() any { return new(scan) }}

// newScan returns nil for a body that cannot be read, given its first bytes.
func newScan(f format, h http.Header, first []byte, mcp bool) *scan {
	c := codingOf(firstValue(h, "Content-Encoding"), first)
	if c == unreadable || c == plain && f == jsonBody && !mayBeginObject(first[0]) {
		return nil
	}
	s := scans.Get().(*scan)
	s.format, s.inflater = f, nil
	switch f {
	case jsonBody:
		s.body.reset(mcp)
		s.input = &s.body
	case eventStream:
		s.events.reset(mcp)
		s.input = &s.events
	case connectStream:
		s.frames.reset(connectEndFrame, firstValue(h, "Connect-Content-Encoding"))
		s.input = &s.frames
	default:
		s.frames.reset(webTrailerFrame, firstValue(h, "Grpc-Encoding"))
		if s.input = &s.frames; f == grpcWebText {
			s.text.to, s.text.n = &s.frames, 0
			s.input = &s.text
		}
	}
	if c != plain {
		limit := int64(maxInflated)
		if mcp {
			limit = math.MaxInt64
		}
		s.inflater = inflate(c, limit, s.input)
		s.input = s.inflater
	}
	return s
}

// mayBeginObject allows for white space and a byte order mark.
func mayBeginObject(first byte) bool { return first == '{' || first <= ' ' || first == 0xef }

func (s *scan) wantsMore() bool { return s != nil && s.input != nil }

func (s *scan) feed(p []byte) {
	if !s.input.Feed(p) {
		s.input = nil
	}
}

// sequel returns that of an MCP result which is whole.
func (s *scan) sequel() Sequel {
	switch {
	case s.format == eventStream:
		return s.events.found.Sequel
	case s.format == jsonBody && s.body.Complete():
		return s.body.sequel()
	}
	return Sequel{}
}

// end releases s. The reading has a status only if the body gave one, and the
// start is empty unless the body was inflated.
func (s *scan) end() (r Reading, inflated start) {
	defer scans.Put(s)
	if s.inflater != nil {
		inflated = s.inflater.close()
	}
	switch s.format {
	case jsonBody:
		s.body.judgeBody(&r)
	case eventStream:
		r = s.events.end()
	default:
		r.Status = s.frames.end()
	}
	return r, inflated
}
