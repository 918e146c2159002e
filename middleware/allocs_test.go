//go:build !race

// The race detector allocates, and makes a sync.Pool forget.

package middleware_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAllocationsOfARequest(t *testing.T) {
	for name, tc := range map[string]struct {
		quota          int64
		status, allocs int
	}{
		"admitted": {quota: 1_000_000, status: http.StatusOK, allocs: 4},
		"refused":  {quota: 1, status: http.StatusTooManyRequests, allocs: 7},
	} {
		t.Run(name, func(t *testing.T) {
			serve, w := oneCaller(t, tc.quota)
			allocs := testing.AllocsPerRun(200, serve)
			assert.Equal(t, tc.status, w.status)
			assert.NotEmpty(t, w.header.Get("RateLimit"))
			assert.LessOrEqual(t, int(allocs), tc.allocs)
		})
	}
}
