package main

import (
	"testing"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/limiter/limitertest"
)

func TestStore(t *testing.T) {
	limitertest.Run(t, func(*testing.T) limiter.Store { return newTableStore() })
}
