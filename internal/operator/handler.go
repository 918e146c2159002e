package operator

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/logsink"
	"github.com/botbudget/botbudget/middleware"
)

const shortToken = 16

type handler struct {
	budget *middleware.Middleware
	// digest stands for the token, so that comparing does not reveal its length.
	digest [sha256.Size]byte
	on     bool
	log    *slog.Logger
	// strangers is for calls without the token, which anyone can repeat.
	strangers *slog.Logger
}

// NewHandler serves the calls under Path. If token is empty, it answers all but those for
// the usage with 404.
func NewHandler(budget *middleware.Middleware, token string, log *slog.Logger) http.Handler {
	if token != "" && len(token) < shortToken {
		log.Warn("botbudget: " + TokenVariable + " is short enough to guess; make one with: openssl rand -hex 32")
	}
	return &handler{budget: budget, digest: sha256.Sum256([]byte(token)), on: token != "", log: log, strangers: logsink.Paced(log)}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	call := Call{Action: Action(strings.TrimPrefix(r.URL.Path, Path)), Name: query.Get("name"), For: query.Get("for")}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")

	var answer Answer
	log, failure := h.strangers, h.authorize(w, r, call.Action)
	if failure == nil {
		log, failure = h.log, check(w, r, call)
	}
	if failure == nil {
		answer, failure = h.carryOut(r.Context(), call)
	}
	if report, _ := answer.(Report); report.Caller != "" {
		call.Name = report.Caller
	}
	attrs := []any{"action", fmt.Sprintf("%.20s", call.Action), "caller", fmt.Sprintf("%.300s", call.Name), "peer", r.RemoteAddr}
	if call.For != "" {
		attrs = append(attrs, "for", fmt.Sprintf("%.20s", call.For))
	}
	if failure != nil {
		log.Warn("botbudget: an admin call failed", append(attrs, "code", failure.Code, "error", failure.Detail)...)
		w.WriteHeader(failure.status)
		_ = json.NewEncoder(w).Encode(failure)
		return
	}
	log.Info("botbudget: admin call", attrs...)
	_ = json.NewEncoder(w).Encode(answer)
}

func (h *handler) authorize(w http.ResponseWriter, r *http.Request, action Action) *Failure {
	// The status page shows the same figures with no token. A web page can rebind only a name.
	if !h.on && action.isUsage() && isAskedByAddress(r) {
		return nil
	}
	if !h.on {
		return &Failure{"off", "the admin calls are off: start the proxy with " + TokenVariable + " set", http.StatusNotFound}
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	digest := sha256.Sum256([]byte(strings.TrimSpace(token)))
	if subtle.ConstantTimeCompare(digest[:], h.digest[:]) != 1 || !strings.EqualFold(scheme, "Bearer") {
		w.Header().Set("WWW-Authenticate", "Bearer")
		return &Failure{"wrong-token", "the token was refused: use the proxy's own " + TokenVariable, http.StatusUnauthorized}
	}
	return nil
}

func isAskedByAddress(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	_, err := netip.ParseAddr(host)
	return err == nil || host == "localhost"
}

func check(w http.ResponseWriter, r *http.Request, call Call) *Failure {
	switch method, known := methods[call.Action]; {
	case !known:
		return badCall("the action must be show, reset, block, unblock, list, usage or previous-usage")
	case r.Method != method:
		w.Header().Set("Allow", method)
		return &Failure{"wrong-method", fmt.Sprintf("%s takes a %s", call.Action, method), http.StatusMethodNotAllowed}
	case !call.Action.takesCaller() && call.Name != "":
		return badCall(string(call.Action) + " takes no caller")
	case call.Action.takesCaller() && call.Name == "" || len(call.Name) > maxName || len(r.URL.Query()["name"]) > 1:
		return badCall(fmt.Sprintf("name one caller, in at most %d bytes", maxName))
	case call.For != "" && call.Action != Block:
		return badCall("only a block has a length")
	}
	return nil
}

func badCall(detail string) *Failure { return &Failure{"bad-call", detail, http.StatusBadRequest} }

// carryOut reports on the caller as the call has left it.
func (h *handler) carryOut(ctx context.Context, call Call) (Answer, *Failure) {
	if call.Action == List {
		return h.list(ctx)
	}
	if call.Action.isUsage() {
		return h.usage(ctx, call.Action == PreviousUsage)
	}
	id, err := h.budget.Caller(call.Name)
	if err != nil && call.Action == Unblock && h.isListed(ctx, call.Name) { // such as an account that is gone
		return Report{Caller: call.Name, Limits: []Limit{}}, h.change(ctx, call, identity.Identity{Caller: call.Name})
	}
	if errors.Is(err, middleware.ErrUnknownCaller) {
		return Report{}, &Failure{"unknown-caller", err.Error(), http.StatusUnprocessableEntity}
	} else if err != nil {
		return Report{}, &Failure{"lookup-failed", "the caller could not be looked up: " + err.Error(), http.StatusServiceUnavailable}
	}
	if failure := h.change(ctx, call, id); failure != nil {
		return Report{Caller: id.Caller}, failure
	}
	usage, err := h.budget.Usage(ctx, id)
	if err != nil {
		if call.Action != Show {
			err = fmt.Errorf("the %s was done, but not read back: %w", call.Action, err)
		}
		return Report{Caller: id.Caller}, storeFailure(err)
	}
	return newReport(id, usage), nil
}

func (h *handler) change(ctx context.Context, call Call, id identity.Identity) *Failure {
	switch call.Action {
	case Reset:
		return storeFailure(h.budget.Reset(ctx, id))
	case Unblock:
		return storeFailure(h.budget.Unblock(ctx, id))
	case Block:
		span, err := ParseSpan(call.For)
		if err != nil {
			return badCall(err.Error())
		}
		return storeFailure(h.budget.Block(ctx, id, span))
	}
	return nil
}

func storeFailure(err error) *Failure {
	if err == nil {
		return nil
	}
	return &Failure{"store-failed", "the store failed: " + err.Error(), http.StatusServiceUnavailable}
}
