package limiter

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestCellIsKeptForItsLifetimeAndLittleMore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		longest := 2 * MaxWindow.Microseconds() // of the deepest debt
		lifetime := rapid.Int64Range(1, longest).Draw(t, "lifetime")
		stored := level{
			at:    rapid.Int64Range(0, latestUnix*1e6).Draw(t, "at"),
			spent: rapid.Int64Range(0, 2*MaxQuota).Draw(t, "spent"),
			carry: rapid.Int64Range(0, MaxWindow.Microseconds()).Draw(t, "carry"),
		}
		var s cell
		s.store(&stored, lifetime, rankSpent)
		require.Positive(t, s.worth(stored.at+lifetime-1))
		require.Zero(t, s.worth(stored.at+lifetime+lifetime/16+1))
		var loaded level
		s.load(&loaded)
		require.Equal(t, stored, loaded)

		s.store(&stored, 0, rankPinned)
		require.Zero(t, s.worth(stored.at))
	})
}
