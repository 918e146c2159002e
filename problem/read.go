package problem

import (
	"errors"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/dunglas/httpsfv"
)

const (
	// maxField is the size of the largest field that is read.
	maxField = 4 << 10
	// Legacy resets are seconds to wait, Unix seconds or Unix milliseconds.
	// Their sizes tell them apart.
	minUnixSeconds = 1e9
	minUnixMillis  = 1e12
)

// ParsePolicies reads RateLimit-Policy or, failing that, the legacy
// RateLimit-Limit or X-RateLimit-Limit. Malformed values are left out.
func ParsePolicies(h http.Header) []Policy {
	var policies []Policy
	for _, item := range listItems(h, "RateLimit-Policy") {
		quota, ok := countParam(item, "q")
		if n, legacy := item.Value.(int64); legacy {
			quota, ok = n, n >= 0
		}
		if ok {
			window, _ := countParam(item, "w")
			policies = append(policies, Policy{Name: itemName(item), Quota: quota, Window: duration(window)})
		}
	}
	if len(policies) > 0 {
		return policies
	}
	for _, prefix := range [...]string{"RateLimit-", "X-RateLimit-"} {
		// Early drafts append the policies: "100, 100;w=60".
		for _, item := range listItems(h, prefix+"Limit") {
			quota, ok := item.Value.(int64)
			window, windowed := countParam(item, "w")
			switch {
			case ok && quota >= 0 && policies == nil:
				policies = []Policy{{Quota: quota, Window: duration(window)}}
			case ok && windowed && policies != nil && policies[0].Quota == quota:
				policies[0].Window = duration(window)
			}
		}
		if policies != nil {
			break
		}
	}
	return policies
}

// ParseLimits reads RateLimit or, failing that, the legacy RateLimit-Remaining
// and RateLimit-Reset or their X- forms. Malformed values are left out. A reset
// given as a point in time is measured from now.
func ParseLimits(h http.Header, now time.Time) []Limit {
	var limits []Limit
	for _, item := range listItems(h, "RateLimit") {
		if remaining, ok := countParam(item, "a", "r"); ok {
			reset, _ := countParam(item, "w", "t")
			limits = append(limits, Limit{Name: itemName(item), Remaining: remaining, Reset: duration(reset)})
		}
	}
	if len(limits) > 0 {
		return limits
	}
	// Draft 7 has a Dictionary: limit=100, remaining=50, reset=5.
	if dict, err := httpsfv.UnmarshalDictionary(bounded(h, "RateLimit")); err == nil {
		if remaining, ok := countMember(dict, "remaining"); ok {
			reset, _ := countMember(dict, "reset")
			return []Limit{{Remaining: remaining, Reset: duration(reset)}}
		}
	}
	for _, prefix := range [...]string{"RateLimit-", "X-RateLimit-"} {
		if remaining, err := strconv.ParseInt(h.Get(prefix+"Remaining"), 10, 64); err == nil && remaining >= 0 {
			return []Limit{{Remaining: remaining, Reset: legacyReset(h.Get(prefix+"Reset"), now)}}
		}
	}
	return nil
}

// ParseRetryAfter reads Retry-After in either form. It reports false if the
// field is absent or malformed. A date is measured from the response's own Date
// if it has one, because the two clocks may differ, and otherwise from now.
func ParseRetryAfter(h http.Header, now time.Time) (time.Duration, bool) {
	value := strings.TrimSpace(h.Get("Retry-After"))
	if seconds, err := strconv.ParseUint(value, 10, 63); err == nil || errors.Is(err, strconv.ErrRange) {
		return duration(int64(seconds)), true
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0, false
	}
	if date, err := http.ParseTime(h.Get("Date")); err == nil {
		now = date
	}
	return max(at.Sub(now), 0), true
}

func legacyReset(value string, now time.Time) time.Duration {
	n, err := strconv.ParseFloat(value, 64)
	switch {
	case err != nil || !(n >= 0 && n < 1e15):
		return 0
	case n >= minUnixMillis:
		return max(time.UnixMilli(int64(n)).Sub(now), 0)
	case n >= minUnixSeconds:
		return max(time.UnixMilli(int64(n*1000)).Sub(now), 0)
	}
	return time.Duration(n * float64(time.Second))
}

func duration(seconds int64) time.Duration {
	return time.Duration(min(seconds, int64(math.MaxInt64/time.Second))) * time.Second
}

// bounded returns a field's lines, or none if together they exceed maxField.
func bounded(h http.Header, name string) []string {
	lines, size := h.Values(name), 0
	for _, line := range lines {
		if size += len(line); size > maxField {
			return nil
		}
	}
	return lines
}

func listItems(h http.Header, name string) []httpsfv.Item {
	list, err := httpsfv.UnmarshalList(bounded(h, name))
	if err != nil {
		return nil
	}
	var items []httpsfv.Item
	for _, member := range list {
		if item, ok := member.(httpsfv.Item); ok {
			items = append(items, item)
		}
	}
	return items
}

func itemName(item httpsfv.Item) string {
	switch name := item.Value.(type) {
	case string:
		return name
	case httpsfv.Token:
		return string(name)
	}
	return ""
}

// countParam returns the first of the named parameters that is a count.
func countParam(item httpsfv.Item, names ...string) (int64, bool) {
	for _, name := range names {
		value, _ := item.Params.Get(name)
		if n, ok := value.(int64); ok && n >= 0 {
			return n, true
		}
	}
	return 0, false
}

func countMember(dict *httpsfv.Dictionary, name string) (int64, bool) {
	member, _ := dict.Get(name)
	item, _ := member.(httpsfv.Item)
	n, ok := item.Value.(int64)
	return max(n, 0), ok && n >= 0
}
