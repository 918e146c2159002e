// Package prelude is the text that comes before each Go fragment of the manual:
// the imports and the names that a fragment may take for granted.
package prelude

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/botbudget/botbudget/client"
	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/limiter/filestore"
	"github.com/botbudget/botbudget/limiter/limitertest"
	"github.com/botbudget/botbudget/limiter/redisstore"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/configfile"
	"github.com/botbudget/botbudget/middleware/prommetrics"
	"github.com/botbudget/botbudget/middleware/statuspage"
	"github.com/botbudget/botbudget/signature"
)

// What an earlier snippet made.
var (
	cfg    middleware.Config
	m      *middleware.Middleware
	signer *signature.Signer
)

// The request at hand.
var (
	ctx             context.Context
	w               http.ResponseWriter
	r, req, request *http.Request
)

// The reader's own code.
var (
	admin, mux        *http.ServeMux
	app               http.Handler
	router            chi.Router
	logger, decisions *slog.Logger
	data              []byte
	rows              []string
	state             string

	recoverer, cors, compress     func(http.Handler) http.Handler
	requireOperator, requireStaff func(http.Handler) http.Handler

	hasSession func(*http.Request) bool
	newStore   func(*testing.T) limiter.Store
	serve      func(http.ResponseWriter, *http.Request) (status int)

	keys interface {
		Owner(ctx context.Context, key string) (string, error)
	}
)

// A use of each other import, so that this file compiles.
var _ = []any{
	errors.New, fmt.Sprint, log.Print, os.Getenv, time.Now, prometheus.Register, promhttp.Handler, client.New,
	identity.FromContext, filestore.Open, limitertest.Run, redisstore.Open, configfile.Load, prommetrics.New, statuspage.New,
}
