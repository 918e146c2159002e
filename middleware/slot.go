package middleware

import (
	"net/http"

	"github.com/botbudget/botbudget/internal/linger"
)

// This file follows a request that holds a slot through its handler. Each method does nothing on
// a nil place.

func (pl *place) hasSlot() bool { return pl != nil && pl.slot != nil }

// watchUpload has r give up the slot while its body is waited for.
func (pl *place) watchUpload(r *http.Request) {
	if pl.hasSlot() && r.ContentLength != 0 && r.Body != nil {
		r.Body = pl.slot.Upload(r)
	}
}

// answerBegins is told of the header. The answer to a tool's or a model's call is work to its end.
func (pl *place) answerBegins(r *http.Request, h http.Header, status int, isCall bool) {
	switch {
	case !pl.hasSlot():
	case !isCall && isSubscription(r, h, status):
		pl.slot.Release()
	default:
		pl.download = pl.slot.Download(isCall)
	}
}

// isSubscription reports whether an answer stays open to tell of what happens later. Events that
// answer a POST are the making of its result.
func isSubscription(r *http.Request, h http.Header, status int) bool {
	isEvents := linger.IsEventStream(h)
	return status == http.StatusSwitchingProtocols || linger.IsStream(h) && (!isEvents || r.Method == http.MethodGet)
}

// workEnds gives back the slot, as one that was used.
func (pl *place) workEnds() {
	if pl.hasSlot() {
		pl.download.End()
		pl.slot.Release()
	}
}
