package client

import (
	"errors"
	"fmt"
	"time"

	"github.com/botbudget/botbudget/problem"
)

// A Reason says why a request ended without a response.
type Reason string

// The values of [Error.Reason].
const (
	// ReasonStoodDown means that the origin sent five challenges in a row.
	ReasonStoodDown Reason = "stood-down"
	// ReasonDeadline means that the request's turn would come after its
	// deadline. The error matches [context.DeadlineExceeded].
	ReasonDeadline Reason = "wait-exceeds-deadline"
	// ReasonNoResponse means that the last attempt got no answer.
	ReasonNoResponse Reason = "no-response"
	// ReasonTooManyOrigins means that all of [Config.MaxOrigins] are paused or
	// in use.
	ReasonTooManyOrigins Reason = "too-many-origins"
)

// An Error says why a [Transport] gave up on a request. Find it with [errors.As].
type Error struct {
	Reason Reason
	// Origin is the scheme, host and port that the request was for.
	Origin string
	// Wait is how long until a request could be sent there. Zero means unknown.
	Wait time.Duration
	// Problem is the body of the refusal that the origin last answered with, or
	// nil. It is the server's text.
	Problem *problem.Details
	// Err is the underlying error, if any.
	Err error
}

func (e *Error) Error() string {
	text := fmt.Sprintf("client: %s: %s", e.Origin, e.Reason)
	if e.Wait > 0 {
		text += fmt.Sprintf(", try again in %d s", problem.Seconds(e.Wait))
	}
	if e.Problem != nil {
		for _, said := range []string{e.Problem.Because, e.Problem.Detail, e.Problem.Title} {
			if said != "" {
				text += fmt.Sprintf(", the server said %.300q", said)
				break
			}
		}
	}
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	return text
}

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }

// Timeout reports whether time ran out. [net/url.Error.Timeout] relies on it.
func (e *Error) Timeout() bool {
	var cause interface{ Timeout() bool }
	return errors.As(e.Err, &cause) && cause.Timeout()
}
