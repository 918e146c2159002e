package limits

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/keyed"
)

// mostPer keeps the limits of a route within one call to the store.
const mostPer = 6

// AnyTier stands for the groups of a list that is meant for every tier.
const AnyTier = allGroups

// Check records the faults of a list that is meant for callers in the given groups.
func Check(faults *fault.List, at fault.Path, stated []Limit, groups GroupSet) {
	if stated != nil && len(stated) == 0 {
		faults.Add(at, "an empty list", "leave it out to keep the defaults, or say unmetered")
	}
	list := ListOf(stated)
	for i, l := range list {
		l.check(faults, at.Index(i))
		if !groups.reaches(l.Per) {
			faults.Add(at.Index(i).Field("Per"), fault.Text(l.Per), "it would never apply here: domain limits are for T0, "+
				"prefix and network limits for T2 and visitors, and issuer limits for visitors")
		}
		earlier := list[:i].Only(l.Per)
		if slices.ContainsFunc(earlier, func(other listed) bool { return strings.EqualFold(other.Name, l.Name) }) {
			faults.Add(at.Index(i).Field("Name"), fault.Text(l.Name), "another limit in this list has this name; choose a different one")
		}
		if len(earlier) == mostPer {
			faults.Add(at, "too long", "keep at most "+fault.Number(mostPer)+" limits per "+string(l.Per))
		}
	}
}

func (l *Limit) check(faults *fault.List, at fault.Path) {
	faults.CheckName(at.Field("Name"), l.Name)
	if strings.EqualFold(l.Name, RetryFloor.Name) {
		faults.Add(at.Field("Name"), fault.Text(l.Name), "the retry budget has this name; choose a different one")
	}
	if l.Quota < 1 || l.Quota > limiter.MaxQuota {
		faults.Add(at.Field("Quota"), fault.Number(l.Quota), "use a whole number from 1 to "+fault.Number(int64(limiter.MaxQuota)))
	}
	switch {
	case l.Resets != "":
		fault.CheckOneOf(faults, at.Field("Resets"), l.Resets, []limiter.Period{limiter.Daily, limiter.Monthly})
		if l.Window != 0 {
			faults.Add(at.Field("Window"), l.Window.String(), "a limit has a window or resets; remove one of the two")
		}
	case l.Window < time.Second || l.Window > limiter.MaxWindow || l.Window%time.Second != 0:
		faults.Add(at.Field("Window"), l.Window.String(), "use whole seconds from 1s to 366 days, such as 1m or 24h")
	}
	fault.CheckOneOf(faults, at.Field("Per"), l.Per, allPers)
	fault.CheckOneOf(faults, at.Field("Unit"), l.Unit, allUnits)
	if keyed.Compile(faults, at.Field("By"), l.By, l.ByFunc) != nil && l.Per != PerCaller {
		faults.Add(at.Field("Per"), fault.Text(l.Per), "by already says who shares the bucket; remove one of the two")
	}
	if l.Statuses != nil && l.Unit != UnitFailures {
		faults.Add(at.Field("Statuses"), "set", `it lists what counts as a failure; remove it, or use the unit "failures"`)
	}
	for i, status := range l.Statuses {
		if status < 200 || status > 599 {
			faults.Add(at.Field("Statuses").Index(i), fault.Number(status), "use an HTTP status from 200 to 599")
		}
	}
	l.checkMarks(faults, at.Field("NotifyAt"))
	switch {
	case l.Block != 0 && (l.Block < time.Second || l.Block > limiter.MaxWindow):
		faults.Add(at.Field("Block"), l.Block.String(), "use a duration from 1s to 366 days, or leave it out")
	case l.Block > 0 && l.Per != PerCaller:
		faults.Add(at.Field("Block"), l.Block.String(), "remove it: on a shared limit, one caller would block its neighbours")
	}
}

func (l *Limit) checkMarks(faults *fault.List, at fault.Path) {
	const mostMarks = 8
	switch {
	case len(l.NotifyAt) > 0 && l.Resets == "":
		faults.Add(at, "set on a limit with a window", "a window has no period to notify once in; use resets")
	case len(l.NotifyAt) > mostMarks:
		faults.Add(at, "too long", "keep at most 8 marks")
	}
	for _, mark := range l.NotifyAt {
		if isShare := mark >= 0.001 && mark <= 5; !isShare {
			faults.Add(at, strconv.FormatFloat(mark, 'g', -1, 64), "use a share from 0.1% to 500%, written as 80% or as 0.8")
		}
	}
}
