// Package rpccode gives the HTTP status for each status code of gRPC and Connect.
package rpccode

import (
	"iter"
	"net/http"
)

// codes has Connect's name and the HTTP status for each google.rpc.Code.
var codes = [...]struct {
	name   string
	status int
}{
	{"ok", 200}, {"canceled", 499}, {"unknown", 500}, {"invalid_argument", 400}, {"deadline_exceeded", 504},
	{"not_found", 404}, {"already_exists", 409}, {"permission_denied", 403}, {"resource_exhausted", 429},
	{"failed_precondition", 400}, {"aborted", 409}, {"out_of_range", 400}, {"unimplemented", 501},
	{"internal", 500}, {"unavailable", 503}, {"data_loss", 500}, {"unauthenticated", 401},
}

// Status returns the HTTP status for a code, or 500 for one that is not defined.
func Status[Code ~uint32 | ~uint64](code Code) int {
	if code >= Code(len(codes)) {
		return http.StatusInternalServerError
	}
	return codes[code].status
}

// Failures yields Connect's name and the HTTP status of each code but OK.
func Failures() iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for _, code := range codes[1:] {
			if !yield(code.name, code.status) {
				return
			}
		}
	}
}
