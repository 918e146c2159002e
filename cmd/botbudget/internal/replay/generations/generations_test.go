package generations

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestIdleKeysAreSummedUpOnce(t *testing.T) {
	sums := map[rune][]int{}
	table := New(2, func(generation map[rune]*int) {
		for key, uses := range generation {
			sums[key] = append(sums[key], *uses)
		}
	})
	use := func(keys string) {
		for _, key := range keys {
			*table.Use(key)++
		}
	}
	use("abca")
	assert.False(t, table.Forgot())
	use("d")
	assert.True(t, table.Forgot())
	assert.Nil(t, table.Peek('b'))
	assert.Equal(t, new(2), table.Peek('a'))
	table.Finish()
	assert.Equal(t, map[rune][]int{'a': {2}, 'b': {1}, 'c': {1}, 'd': {1}}, sums)
}
