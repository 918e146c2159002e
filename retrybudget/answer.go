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

// transient reports a failure that says "not now" rather than "not this".
func (a Answer) transient() bool {
	switch a.Status {
	case http.StatusRequestTimeout, http.StatusLocked, http.StatusTooManyRequests:
		return a.Failed
	}
	return a.Failed && a.Status >= http.StatusInternalServerError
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
