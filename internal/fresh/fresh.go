// Package fresh says when a fetched document is fetched again, and for how long it is used
// meanwhile: stale while it is revalidated, and stale while its host is down.
package fresh

import (
	"errors"
	"time"

	"github.com/botbudget/botbudget/internal/fetch"
)

const maxETagBytes = 256

// A State is that of one document. Its owner keeps the content, and a lock for both.
type State struct {
	// Loaded says that the content came from a good fetch.
	Loaded bool
	ETag   string
	Until  time.Time
	// Fetching is nil except during a fetch, and is closed at its end.
	Fetching  chan struct{}
	Attempted time.Time
	// Failure is that of the last fetch.
	Failure error

	lifetime time.Duration // as last stated, for a 304 that states none
	failures int           // in a row
	retryAt  time.Time
}

// Usable reports whether the content may be relied on.
func (s *State) Usable(now time.Time) bool { return s.Loaded && now.Before(s.Until.Add(Stale)) }

// FirstSight reports whether a request should wait for the fetch in flight. A host that has
// failed is not waited for again.
func (s *State) FirstSight(now time.Time) bool {
	return s.Fetching != nil && s.Failure == nil && !s.Usable(now)
}

// Due reports whether to begin a fetch. lacking asks for one even if the content is fresh.
func (s *State) Due(now time.Time, lacking bool) bool {
	if s.Fetching != nil || now.Before(s.retryAt) {
		return false
	}
	return lacking || !s.Loaded || !now.Before(s.Until)
}

// Begin notes the start of a fetch.
func (s *State) Begin(now time.Time) { s.Fetching, s.Attempted = make(chan struct{}), now }

// End wakes those who wait for the fetch. Its outcome goes to Fail or Succeed, if it has one.
func (s *State) End() {
	close(s.Fetching)
	s.Fetching = nil
}

// Fail puts off the next fetch. failure is what is kept of cause.
func (s *State) Fail(cause, failure error) {
	s.failures++
	s.Failure = failure
	pause := backoff(s.failures)
	if status, ok := errors.AsType[*fetch.StatusError](cause); ok {
		pause = max(pause, retryAfter(status.Header, s.Attempted))
	}
	s.retryAt = s.Attempted.Add(pause)
}

// Succeed takes an answer whose content the owner now has.
func (s *State) Succeed(resp fetch.Response) {
	if !resp.NotModified {
		s.Loaded, s.lifetime, s.ETag = true, Default, ""
		if etag := resp.Header.Get("ETag"); len(etag) <= maxETagBytes {
			s.ETag = etag
		}
	}
	s.lifetime = lifetime(resp.Header, s.Attempted, s.lifetime)
	s.Until = s.Attempted.Add(freshFor(s.lifetime, resp.Header))
	s.Failure, s.failures, s.retryAt = nil, 0, time.Time{}
}
