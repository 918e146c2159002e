package retrybudget

import "net/http"

// An Answer is how the service answered a request.
type Answer struct {
	Status int
	// Failed is true for a [FailedStatus], and for a failure in disguise.
	Failed bool
	// Arguments is Request.Arguments, if that was learned only while the request was
	// served. That is too late to call it a repeat, so a run of the service's own
	// failures counts as a loop instead, if each repeated its arguments.
	Arguments uint64
}

// A fault says whose failure an answer is.
type fault uint8

const (
	noFault fault = iota
	callersFault
	// servicesFault says "not now" rather than "not this".
	servicesFault
	// eitherFault is a failure under a status of success. A tool answers so both when it
	// is down and when it is misused.
	eitherFault
)

func (a Answer) fault() fault {
	notNow := a.Status == http.StatusRequestTimeout || a.Status == http.StatusLocked || a.Status == http.StatusTooManyRequests
	switch {
	case !a.Failed:
		return noFault
	case notNow || a.Status >= http.StatusInternalServerError:
		return servicesFault
	case a.Status >= http.StatusBadRequest:
		return callersFault
	}
	return eitherFault
}

// FailedStatus reports whether a status is a failure. These are not, because
// protocols expect them:
//
//   - 401, 407, 425, 426 and 428 ask for the request again, with something added.
//   - 404, 405 and 410 are how a client finds out what a server has.
//   - 412 and 416 answer a condition or a range, as 304 does.
//   - 499 is how logs record a caller that left.
func FailedStatus(status int) bool {
	switch status {
	case 401, 407, 425, 426, 428, 404, 405, 410, 412, 416, 499:
		return false
	}
	return status >= http.StatusBadRequest
}
