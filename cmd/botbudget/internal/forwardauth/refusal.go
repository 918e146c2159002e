package forwardauth

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"

	"github.com/botbudget/botbudget/middleware"
)

const (
	// parcelField carries a whole refusal through nginx, which drops the status and the
	// body of an answer to auth_request. nginx sends it back to be unpacked, so the
	// request is decided once and any replica can answer.
	parcelField = "Botbudget-Refusal"
	// maxParcel fits the snippet's proxy_buffer_size, and this server's bound on headers.
	maxParcel = 60 << 10
)

// A refusal is an answer that keeps a request from the upstream. It is a ResponseWriter,
// to take down the middleware's.
type refusal struct {
	Status int
	Fields http.Header
	Body   []byte
}

func (f *refusal) Header() http.Header    { return f.Fields }
func (f *refusal) WriteHeader(status int) { f.Status = status }

func (f *refusal) Write(p []byte) (int, error) {
	f.Body = append(f.Body, p...)
	return len(p), nil
}

// refusalOf takes the request that a was for.
func refusalOf(a *middleware.Admission, r *http.Request) *refusal {
	f := &refusal{Fields: http.Header{}}
	a.Respond(f)
	// gRPC and its kin refuse with 200, which a proxy takes for consent.
	if !isRefusal(f.Status) {
		f.Status = a.Problem().Status
	}
	// Traefik would take a relative Location to be on this server.
	if scheme := r.Header.Get(protoField); f.Fields["Location"] != nil && scheme != "" {
		f.Fields.Set("Location", scheme+"://"+r.Host+r.RequestURI)
	}
	return f
}

// isRefusal holds for the 307 that sends a browser back with a pass, too.
func isRefusal(status int) bool {
	return status == http.StatusTemporaryRedirect || status >= 400 && status <= 599
}

// plain returns a refusal that is no decision of the policy's.
func plain(status int, words string) *refusal {
	fields := http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "Cache-Control": {"no-store"}}
	return &refusal{status, fields, []byte("botbudget auth: " + words + "\n")}
}

func (f *refusal) send(w http.ResponseWriter) {
	maps.Copy(w.Header(), f.Fields)
	w.WriteHeader(f.Status)
	_, _ = w.Write(f.Body)
}

// sendPacked answers nginx's auth_request. A parcel that is too large would look to nginx
// like an outage, and let the request in, so only the status and the wait are sent then.
func (f *refusal) sendPacked(w http.ResponseWriter) {
	parcel := f.pack()
	if len(parcel) > maxParcel {
		short := plain(f.Status, http.StatusText(f.Status))
		if wait := f.Fields["Retry-After"]; wait != nil {
			short.Fields["Retry-After"] = wait
		}
		parcel = short.pack()
	}
	w.Header().Set(parcelField, parcel)
	w.WriteHeader(http.StatusForbidden)
}

func (f *refusal) pack() string {
	data, _ := json.Marshal(f) // numbers, strings and bytes
	return base64.RawURLEncoding.EncodeToString(data)
}

// unpack never returns a status that a proxy would take for consent.
func unpack(parcel string) *refusal {
	var f refusal
	data, err := base64.RawURLEncoding.DecodeString(parcel)
	if err != nil || json.Unmarshal(data, &f) != nil || !isRefusal(f.Status) {
		return plain(http.StatusBadRequest, parcelField+" must be the value that "+nginxPath+" answered with")
	}
	return &f
}
