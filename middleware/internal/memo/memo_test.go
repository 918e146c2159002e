package memo_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/botbudget/botbudget/middleware/internal/memo"
)

func TestAKeyNeverGetsAnothersValue(t *testing.T) {
	table := memo.New[string, int](1)
	table.Put("a", 1)
	value, found := table.Get("a")
	assert.True(t, found)
	assert.Equal(t, 1, value)

	table.Put("b", 2)
	_, found = table.Get("a")
	assert.False(t, found)
}
