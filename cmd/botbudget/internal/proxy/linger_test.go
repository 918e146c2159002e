package proxy_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/proxy"
	"github.com/botbudget/botbudget/middleware"
)

func TestASlotOutlastsItsCallerUnlessHangingUpMeansStop(t *testing.T) {
	for name, c := range map[string]struct {
		mode        middleware.Mode
		contentType string
		lingers     bool
	}{
		"a page":             {middleware.Enforce, "", true},
		"an early header":    {middleware.Enforce, "text/html", true},
		"a stream of events": {middleware.Enforce, "text/event-stream", false},
		"shadow mode":        {middleware.Shadow, "", false},
	} {
		t.Run(name, func(t *testing.T) {
			working, finish, cancelled := make(chan struct{}), make(chan struct{}), make(chan bool, 1)
			back := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if c.contentType != "" {
					w.Header().Set("Content-Type", c.contentType)
					_, _ = io.WriteString(w, "early")
					_ = http.NewResponseController(w).Flush()
				}
				close(working)
				select {
				case <-finish:
				case <-r.Context().Done():
				}
				cancelled <- r.Context().Err() != nil
			}))
			defer back.Close()
			ended := make(chan middleware.Decision, 2)
			p, err := proxy.New(middleware.Config{
				Mode: c.mode, Capacity: middleware.Capacity{InFlight: 1, Wait: new(100 * time.Millisecond)},
				Observe: func(_ *http.Request, d middleware.Decision) { ended <- d },
			}, back.URL)
			require.NoError(t, err)
			defer p.Close()

			ctx, hangUp := context.WithCancel(t.Context())
			go p.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodPost, "/", nil))
			<-working
			hangUp()
			if c.lingers {
				p.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
				assert.Equal(t, middleware.ReasonOverCapacity, (<-ended).Reason)
				close(finish)
			}
			assert.Equal(t, !c.lingers, <-cancelled)
			<-ended
		})
	}
}
