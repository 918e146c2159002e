package answer

import (
	"math"
	"net/http"

	"github.com/botbudget/botbudget/middleware/internal/tokens"
)

// A tokenScan reads a model's answer to its end, for its usage.
type tokenScan struct {
	count    *tokens.Count
	inflater *inflater // nil unless the answer is compressed
}

// newTokenScan returns nil for a body that cannot be read, given its first bytes.
func newTokenScan(f format, h http.Header, first []byte) *tokenScan {
	c := codingOf(firstValue(h, "Content-Encoding"), first)
	if c == unreadable || f != jsonBody && f != eventStream {
		return nil
	}
	isEvents := f == eventStream || first[0] == 'd' || first[0] == 'e' // "data:" or "event:", with no type
	s := &tokenScan{count: tokens.NewCount(isEvents)}
	if c != plain {
		s.inflater = inflate(c, math.MaxInt64, s.count)
	}
	return s
}

func (s *tokenScan) feed(p []byte) {
	if s.inflater != nil {
		s.inflater.Feed(p)
	} else {
		s.count.Feed(p)
	}
}

func (s *tokenScan) end() *tokens.Count {
	if s.inflater != nil {
		s.inflater.close()
	}
	return s.count
}
