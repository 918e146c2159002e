package limitertest_test

import (
	"testing"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/limiter/limitertest"
)

func ExampleRun() {
	// In a test file, this is func TestStore(t *testing.T).
	_ = func(t *testing.T) {
		limitertest.Run(t, func(*testing.T) limiter.Store {
			return limiter.NewMemory(limiter.MemoryConfig{})
		})
	}
}
