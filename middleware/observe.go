package middleware

import (
	"fmt"
	"hash/maphash"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/botbudget/botbudget/retrybudget"
)

// An Observer is given each request, as it arrived, with its Decision.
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
	logMessage = "botbudget decision"
	// logVersion changes only if a field changes its meaning. Readers ignore
	// fields that they do not know.
	logVersion = 1

	maxLoggedPath = 512
	maxLoggedWord = 64
)

// LogObserver returns an Observer that writes one Info record for each request,
// which "botbudget replay" can read back from slog's JSON or text form. It logs
// the path, but never a query, credential or signature.
func LogObserver(logger *slog.Logger) Observer {
	seed := maphash.MakeSeed()
	return func(r *http.Request, d Decision) {
		ctx := r.Context()
		if !logger.Enabled(ctx, slog.LevelInfo) {
			return
		}
		id := &d.Identity
		attrs := append(make([]slog.Attr, 0, 32),
			slog.Int("v", logVersion),
			slog.String("at", d.Time.UTC().Format(time.RFC3339Nano)),
			slog.String("trust_tier", string(id.Tier)),
			slog.String("caller", id.Caller),
			slog.String("kind", string(id.Kind)),
			slog.String("route", d.Route),
			slog.String("outcome", string(d.Outcome)),
			slog.String("reason", string(d.Reason)),
			slog.Int64("cost", d.Cost),
			slog.Int64("estimate", d.Estimate),
			slog.Int("status", d.Status),
			slog.String("method", clip(r.Method, maxLoggedWord)),
			slog.String("host", clip(r.Host, maxLoggedPath)),
			slog.String("path", clip(r.URL.EscapedPath(), maxLoggedPath)),
		)
		text := func(key, value string) {
			if value != "" {
				attrs = append(attrs, slog.String(key, value))
			}
		}
		flag := func(key string, set bool) {
			if set {
				attrs = append(attrs, slog.Bool(key, true))
			}
		}
		if id.Addr.IsValid() {
			text("addr", id.Addr.String())
		}
		text("limit", d.Limit)
		text("per", string(d.Per))
		text("network", d.Network)
		text("domain", id.Domain)
		text("end_operator", id.EndOperator)
		if sig := id.Signature; sig != nil {
			text("signature", string(sig.Outcome))
			text("signature_reason", string(sig.Reason))
		}
		if claim := id.Claim; claim != nil {
			text("crawler", claim.Crawler)
			text("crawler_verdict", string(claim.Verdict))
		}
		text("retry", string(d.Retry))
		text("cache", string(d.Cache))
		text("variant", variant(seed, r))
		flag("marked", retrybudget.Marked(r.Header))
		flag("failed", d.Failed)
		flag("error_body", d.ErrorBody)
		flag("known_good", d.KnownGood)
		flag("degraded", d.Degraded)
		logger.LogAttrs(ctx, slog.LevelInfo, logMessage, attrs...)
	}
}

// variant tells apart the requests to one path, so that replay can find repeats
// without the log holding a query. It is "unique" for a request that is never
// taken for a repeat. The seed keeps a short secret from being guessed; it need
// not last, since retries are tracked by one process.
func variant(seed maphash.Seed, r *http.Request) string {
	key, repeatable := retrybudget.IdempotencyKey(r)
	switch {
	case !repeatable:
		return "unique"
	case key == "" && r.URL.RawQuery == "":
		return ""
	}
	return fmt.Sprintf("%08x", uint32(maphash.String(seed, r.URL.RawQuery+"\n"+key)))
}

func clip(s string, most int) string { return s[:min(len(s), most)] }
