package middleware

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/botbudget/botbudget/identity"
)

func number[N int | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

func equalFold[S ~string](a, b S) bool { return strings.EqualFold(string(a), string(b)) }

// sortedTiers gives faults and reports a stable order.
func sortedTiers[V Tier | RouteTier | *plan](tiers map[identity.Tier]V) []identity.Tier {
	return slices.Sorted(maps.Keys(tiers))
}

func quotedList[S ~string](names []S) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(string(name))
	}
	return strings.Join(quoted, ", ")
}

// spanInWords spells whole seconds to follow "per": "minute", "10 minutes".
func spanInWords(span time.Duration) string {
	unit, name := time.Second, "second"
	switch {
	case span%day == 0:
		unit, name = day, "day"
	case span%time.Hour == 0:
		unit, name = time.Hour, "hour"
	case span%time.Minute == 0:
		unit, name = time.Minute, "minute"
	}
	if span == unit {
		return name
	}
	return number(int64(span/unit)) + " " + name + "s"
}
