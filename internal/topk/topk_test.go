package topk

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestCountsBracketTheTruth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		capacity := rapid.IntRange(1, 12).Draw(t, "capacity")
		s, truth, total := New[int64](capacity), map[string]int64{}, int64(0)
		for _, k := range rapid.SliceOfN(rapid.IntRange(0, 30), 1, 300).Draw(t, "keys") {
			key, weight := strconv.Itoa(k), rapid.Int64Range(0, 9).Draw(t, "weight")
			*s.Add(key, weight) += weight
			truth[key] += weight
			total += weight
		}
		require.Equal(t, min(capacity, len(truth)), s.Len())
		require.LessOrEqual(t, s.MaxOvercount(), total/int64(capacity))
		for key, want := range truth {
			e, held := s.Get(key)
			if !held {
				require.LessOrEqual(t, want, s.MaxOvercount())
				continue
			}
			require.LessOrEqual(t, want, e.Count)
			require.GreaterOrEqual(t, want, e.Count-e.Overcount)
			require.LessOrEqual(t, e.Overcount, s.MaxOvercount())
			require.Equal(t, e.Count-e.Overcount, e.Value)
		}
	})
}

func TestTopRanksByCertainWeight(t *testing.T) {
	s := New[struct{}](3)
	s.Add("b", 5)
	s.Add("a", 5)
	for i := range 3 {
		s.Add(strconv.Itoa(i), 2)
	}
	assert.Equal(t, []Entry[struct{}]{{Key: "a", Count: 5}, {Key: "b", Count: 5}, {Key: "2", Count: 6, Overcount: 4}}, s.Top(9))
	assert.Len(t, s.Top(1), 1)
}
