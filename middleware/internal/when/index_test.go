package when

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestIndexFindsWhatComparingAllWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...[]string) []string { return from[random.IntN(len(from))] }
	draw := func() *Condition {
		s := addr(pick(nil, nil, list("10.0.0.0/8"), list("10.1.0.0/16", "::/0"), list("10.1.2.3/32"))...)
		s.Path = pick(nil, list("/a"), list("/a/"), list("/a/**"), list("/a/b", "/c"), list("/*/b"), list("**"), list("/c"))
		s.Host = pick(nil, nil, list("*.example.com"), list("a.example.com"))
		if values := pick(nil, nil, list("*"), list("*bot*"), list("bot")); values != nil {
			s.Header = map[string][]string{"User-Agent": values}
		}
		return compiled(t, s)
	}
	covered := 0
	for range 200 {
		var index Index
		var earlier []*Condition
		for i := range 20 {
			c := draw()
			want := slices.IndexFunc(earlier, func(e *Condition) bool { return e.Covers(c) })
			name, found := index.Covering(c)
			require.Equal(t, want >= 0, found, c)
			if found {
				covered++
				require.Equal(t, strconv.Itoa(want), name, c)
			}
			index.Add(strconv.Itoa(i), c)
			earlier = append(earlier, c)
		}
	}
	require.Greater(t, covered, 500)
}

func TestIndexFindsARepeatAmongThousandsWithFewComparisons(t *testing.T) {
	for _, spec := range []func(i int) Spec{
		func(i int) Spec { return path(fmt.Sprintf("/p%d/**", i)) },
		func(i int) Spec { return path(fmt.Sprintf("/*/p%d/**", i)) },
		func(i int) Spec { return Spec{Path: list("/a/**"), Host: list(fmt.Sprintf("h%d.example", i))} },
		func(i int) Spec { return header("User-Agent", fmt.Sprintf("*bot%d/*", i)) },
		func(i int) Spec { return addr(fmt.Sprintf("10.%d.%d.0/24", i/256, i%256)) },
	} {
		var index Index
		for i := range 2000 {
			index.Add(strconv.Itoa(i), compiled(t, spec(i)))
		}
		repeat := compiled(t, spec(1500))
		name, _ := index.Covering(repeat)
		require.Equal(t, "1500", name, repeat)
		require.Less(t, len(index.candidates(repeat)), 2*maxPerKey, repeat)
	}
}
