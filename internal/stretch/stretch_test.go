package stretch

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAFullPauseEndsAStretch(t *testing.T) {
	start := time.Date(2026, 3, 1, 10, 0, 0, 9e8, time.UTC)
	var s Stretch
	s.Add(start)
	s.Add(start.Add(Pause - time.Millisecond))
	assert.Equal(t, start, s.First())
	assert.Equal(t, Pause-time.Millisecond, s.Length())
	assert.EqualValues(t, 2, s.Requests)

	back := s.Last().Add(Pause)
	s.Add(back)
	assert.Equal(t, back, s.First())
	assert.EqualValues(t, 1, s.Requests)
}
