package punctual

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMarkIsNotInherited(t *testing.T) {
	type store struct{ Mark }
	type wrapper struct {
		*store
		_ []int // not comparable
	}
	s := new(store)
	s.Mark = For(s)
	assert.True(t, Is(s))
	assert.False(t, Is(wrapper{store: s}))
	assert.False(t, Is(&wrapper{store: s}))
	assert.False(t, Is(nil))
}
