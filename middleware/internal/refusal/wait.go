package refusal

import (
	"strconv"
	"time"

	"github.com/botbudget/botbudget/problem"
)

const (
	// longestUsefulWait is the most that common SDKs obey. Past it they retry
	// early, so they are told not to retry at all.
	longestUsefulWait = time.Minute
	// longestCountedWait is the most that words give as a length alone. Past it they give a date.
	longestCountedWait = 10 * time.Minute
)

func (n *Notice) worthWaiting() bool { return n.Wait > 0 && n.Wait <= longestUsefulWait }

// IsLong reports whether the wait is better told as a date.
func (n *Notice) IsLong() bool { return n.Wait > longestCountedWait }

// expiry rounds up to a whole second.
func (n *Notice) expiry() time.Time {
	return time.Unix(n.At.Add(n.Wait).Add(time.Second-1).Unix(), 0).UTC()
}

// appendWait appends "3 s", or for a long wait "2026-03-04 10:54:30 UTC, in about 50 hours".
// A model may not know today's date, so it gets both.
func (n *Notice) appendWait(b []byte) []byte {
	seconds := problem.Seconds(n.Wait)
	if !n.IsLong() {
		return append(strconv.AppendInt(b, seconds, 10), " s"...)
	}
	// RFC 3339 is several times quicker to format than any other layout.
	b = n.expiry().AppendFormat(b, time.RFC3339)
	b[len(b)-len("T15:04:05Z")] = ' '
	b = append(b[:len(b)-len("Z")], " UTC, in about "...)
	return AppendRoughly(b, seconds)
}

// AppendRoughly appends a number of seconds in the unit that suits it, rounded up.
func AppendRoughly(b []byte, seconds int64) []byte {
	size, unit := int64(1), " second"
	switch {
	case seconds > 3*86400:
		size, unit = 86400, " day"
	case seconds > 2*3600:
		size, unit = 3600, " hour"
	case seconds > 90:
		size, unit = 60, " minute"
	}
	b = append(strconv.AppendInt(b, (seconds+size-1)/size, 10), unit...)
	if seconds > 1 {
		b = append(b, 's')
	}
	return b
}
