package middleware

import (
	"encoding/binary"
	"encoding/hex"
	"hash/maphash"
	"log/slog"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/botbudget/botbudget/internal/decisionlog"
	"github.com/botbudget/botbudget/middleware/internal/route"
	"github.com/botbudget/botbudget/retrybudget"
)

// An Observer is given each request with its Decision. The request is as it
// arrived, less the internal token.
type Observer func(r *http.Request, d Decision)

// Observers returns an Observer that calls each of several in turn.
func Observers(observers ...Observer) Observer {
	observers = slices.DeleteFunc(slices.Clone(observers), func(o Observer) bool { return o == nil })
	return func(r *http.Request, d Decision) {
		for _, observe := range observers {
			observe(r, d)
		}
	}
}

const (
	maxLoggedPath = 512
	maxLoggedWord = 64
)

// LogObserver returns an Observer that writes one Info record for each request,
// which "botbudget replay" can read back from slog's JSON or text form. It logs
// the path, but never a query, credential, cookie, signature or Org, a tool's arguments,
// nor what a limit reads from a request for its key.
func LogObserver(logger *slog.Logger) Observer {
	seed := maphash.MakeSeed()
	// Every record has the same source, which the Logger would look up for each.
	var source [1]uintptr
	runtime.Callers(1, source[:])
	return func(r *http.Request, d Decision) {
		ctx := r.Context()
		if !logger.Enabled(ctx, slog.LevelInfo) {
			return
		}
		record := recordOf(r, &d)
		record.Variant = variant(seed, r, d.arguments)
		line := slog.NewRecord(time.Now(), slog.LevelInfo, decisionlog.Message, source[0])
		line.AddAttrs(record.AppendAttrs(make([]slog.Attr, 0, 32))...)
		_ = logger.Handler().Handle(ctx, line) // as in the Logger, a failure has nowhere to go
	}
}

func recordOf(r *http.Request, d *Decision) *decisionlog.Record {
	id := &d.Identity
	record := &decisionlog.Record{
		At:        d.Time.UTC().Format(time.RFC3339Nano),
		RequestID: decisionlog.RequestID(r),

		Tier: string(id.Tier), Caller: id.Caller, Kind: string(id.Kind),
		Domain: id.Domain, Issuer: id.Issuer, EndOperator: id.EndOperator, Network: d.Network,

		Method:    clip(r.Method, maxLoggedWord),
		Host:      clip(r.Host, maxLoggedPath),
		Path:      clip(r.URL.EscapedPath(), maxLoggedPath),
		Marked:    retrybudget.Marked(r.Header),
		Preflight: route.IsPreflight(r),
		Ranged:    r.Header["Range"] != nil,

		Route: d.Route, Call: d.call, Operation: d.Operation, Guards: d.Guards, Guard: d.Guard,
		Outcome: string(d.Outcome), Reason: string(d.Reason), Limit: d.Limit, Per: string(d.Per),
		Priority: string(d.Priority), Queued: (d.Queued + time.Millisecond - 1).Milliseconds(),

		Cost: d.Cost, Estimate: d.Estimate, Tokens: d.Tokens, Status: int64(d.Status), Retry: string(d.Retry), Cache: string(d.Cache),
		Failed: d.Failed, ErrorBody: d.ErrorBody, KnownGood: d.KnownGood, Degraded: d.Degraded,
		LookupFailed: d.lookupFailed,
	}
	if id.Addr.IsValid() {
		record.Addr = id.Addr.String()
	}
	if sig := id.Signature; sig != nil {
		record.Signature, record.SignatureReason = string(sig.Outcome), string(sig.Reason)
	}
	if claim := id.Claim; claim != nil {
		record.Crawler, record.CrawlerVerdict = claim.Crawler, string(claim.Verdict)
	}
	return record
}

// variant tells apart the requests to one path, so that replay can find repeats
// without the log holding a query or arguments. It is "unique" for a request that is
// never taken for a repeat. The seed keeps a short secret from being guessed; it need
// not last, since retries are tracked by one process.
func variant(seed maphash.Seed, r *http.Request, arguments uint64) string {
	key, repeatable := retrybudget.IdempotencyKey(r)
	switch {
	case arguments != 0:
		key = strconv.FormatUint(arguments, 16)
	case !repeatable:
		return decisionlog.Unique
	case key == "" && r.URL.RawQuery == "":
		return ""
	}
	var sum [4]byte
	binary.BigEndian.PutUint32(sum[:], uint32(maphash.String(seed, r.URL.RawQuery+"\n"+key)))
	return hex.EncodeToString(sum[:])
}

func clip(s string, most int) string { return s[:min(len(s), most)] }
