package fresh

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestBackoffDoesNotOverflow(t *testing.T) {
	assert.Greater(t, backoff(1<<30), 4*time.Minute-time.Second)
}
