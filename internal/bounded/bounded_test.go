package bounded

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyANewKeyDisplacesAnother(t *testing.T) {
	m := map[string]int{}
	Put(m, 2, "a", 1)
	Put(m, 2, "b", 2)
	Put(m, 2, "a", 3)
	assert.Equal(t, map[string]int{"a": 3, "b": 2}, m)

	Put(m, 2, "c", 4)
	assert.Len(t, m, 2)
	assert.Equal(t, 4, m["c"])
}
