package lanes

import (
	"maps"
	"slices"
	"time"
)

// MaxWaiting bounds the requests that wait for a first slot.
const MaxWaiting = 1024

// A Scheduler hands out slots. After anything that frees one, call [Scheduler.Next] until it
// returns nil. It is not safe for concurrent use.
type Scheduler struct {
	slots int
	// inUse leaves out lightInUse.
	inUse, lightInUse int
	// excess is what lanes hold beyond their most, since there were more slots. It keeps no other
	// lane out, or everyone would wait for a swarm's slow pages to end.
	excess int
	// queued leaves out resumed requests, which cannot be shed.
	queued   int
	arrivals uint64

	classes [Classes]usage
	lanes   map[laneKey]*lane
	// backlog holds the lanes in which somebody waits.
	backlog   []*lane
	lanesMade int
	swept     time.Duration

	heldBy     counts // by source
	waitingFor counts // by party and lane
	urls       urlTable
	parties    partyTable
}

// counts holds no zeros.
type counts map[uint64]int

func (c counts) add(key uint64, n int) {
	c[key] += n
	if c[key] == 0 {
		delete(c, key)
	}
}

// New returns a Scheduler with no bound.
func New() *Scheduler {
	return &Scheduler{lanes: map[laneKey]*lane{}, heldBy: counts{}, waitingFor: counts{}}
}

// Resize sets the number of slots, or with zero lifts the bound. Those in use stay so.
func (s *Scheduler) Resize(slots int) {
	if slots == s.slots {
		return
	}
	s.slots, s.excess = slots, 0
	for _, l := range s.lanes {
		s.excess += s.excessOf(l)
	}
}

// Slots returns their number.
func (s *Scheduler) Slots() int { return s.slots }

// Crowded reports whether any request waits.
func (s *Scheduler) Crowded() bool { return len(s.backlog) > 0 }

// mostOf returns how many of the slots one source may fill, or one lane of unfamiliar URLs.
// A slot cannot be taken back, so some must be free for whoever comes next.
func mostOf(slots int) int { return max(slots*3/4, 1) }

// Arrive gives a new request a slot, and reports false if there is none for it.
func (s *Scheduler) Arrive(r *Request, now time.Duration) bool {
	s.sweep(now)
	switch {
	case r.Light:
		return s.try(r, light, now)
	case s.urls.isFamiliar(r.URL, now):
		return s.try(r, familiar, now)
	}
	return s.try(r, unfamiliar, now)
}

// Resume is Arrive for a request that has had a slot before.
func (s *Scheduler) Resume(r *Request, now time.Duration) bool { return s.try(r, resumed, now) }

// try passes nobody by, since no request that waits has room.
func (s *Scheduler) try(r *Request, k kind, now time.Duration) bool {
	key := laneKey{route: r.Route, class: r.Class, kind: k}
	if s.lanes[key] == nil {
		s.lanesMade++
		s.lanes[key] = &lane{laneKey: key, id: s.lanesMade}
	}
	r.lane = s.lanes[key]
	fits := s.hasRoom(r.lane) && s.hasRoomFor(r)
	if fits {
		s.Grant(r, now)
	}
	return fits
}

// sweep forgets idle lanes, since a reload may have taken their routes away.
func (s *Scheduler) sweep(now time.Duration) {
	if now-s.swept < lately {
		return
	}
	s.swept = now
	maps.DeleteFunc(s.lanes, func(_ laneKey, l *lane) bool { return l.held == 0 && len(l.queue) == 0 && now-l.at > lately })
}

func (s *Scheduler) hasRoom(l *lane) bool {
	switch {
	case s.slots == 0:
		return true
	case l.kind == light:
		return s.lightInUse < s.slots
	case s.inUse-s.excess >= s.slots:
		return false
	}
	return !l.isCapped() || l.held < mostOf(s.slots)
}

func (s *Scheduler) excessOf(l *lane) int {
	if !l.isCapped() {
		return 0
	}
	return max(l.held-mostOf(s.slots), 0)
}

func (s *Scheduler) hasRoomFor(r *Request) bool {
	return s.slots == 0 || r.Class == Internal || s.heldBy[r.sourceKey()] < mostOf(s.slots)
}

func (r *Request) sourceKey() uint64 {
	if r.lane.kind == light {
		return ^r.Source
	}
	return r.Source
}

// partyKey keeps a party's use of one lane from counting in another.
func (r *Request) partyKey() uint64 {
	const odd = 0x9e3779b97f4a7c15
	return r.Party + odd*uint64(r.lane.id) //nolint:gosec // an id is positive
}

// Grant gives a slot to a request that has arrived, even if there is none.
func (s *Scheduler) Grant(r *Request, now time.Duration) {
	r.state, r.began = holding, now
	s.count(r, 1, now)
}

func (s *Scheduler) count(r *Request, slots int, now time.Duration) {
	s.excess -= s.excessOf(r.lane)
	r.lane.add(slots, now)
	s.excess += s.excessOf(r.lane)
	s.heldBy.add(r.sourceKey(), slots)
	if r.lane.kind == light {
		s.lightInUse += slots
		return
	}
	s.inUse += slots
	s.classes[r.Class.share()].add(slots, now)
}

// Release takes back a request's slot. If it was used, the time is charged to the party, and
// the URL counts as served to it.
func (s *Scheduler) Release(r *Request, used bool, now time.Duration) {
	r.state = outside
	s.count(r, -1, now)
	if used {
		r.lane.took(now - r.began)
		s.parties.charge(r.partyKey(), now-r.began, now)
		s.urls.served(&r.Ticket, now)
	}
}

// Enqueue has a request wait that found no slot. If too many do, it returns one to shed, which
// may be r: the last of the longest lane.
func (s *Scheduler) Enqueue(r *Request, now time.Duration) (shed *Request) {
	s.arrivals++
	r.state, r.arrival, r.rank = waiting, s.arrivals, s.rankOf(r, now)
	if len(r.lane.queue) == 0 {
		s.backlog = append(s.backlog, r.lane)
	}
	r.lane.insert(r)
	s.countWaiting(r, 1)
	if s.queued <= MaxWaiting {
		return nil
	}
	longest := s.longestBeside(r.lane)
	shed = longest.queue[len(longest.queue)-1]
	s.Dequeue(shed)
	return shed
}

// MayWait reports false for a request that found no slot, and that Enqueue would shed at once.
func (s *Scheduler) MayWait(r *Request, now time.Duration) bool {
	l := r.lane
	return s.queued < MaxWaiting || s.longestBeside(l) != l || s.rankOf(r, now) < l.queue[len(l.queue)-1].rank
}

// longestBeside returns the lane with most that could be shed, which is l unless another has more.
func (s *Scheduler) longestBeside(l *lane) *lane {
	for _, other := range s.backlog {
		if other.kind != resumed && len(other.queue) > len(l.queue) {
			l = other
		}
	}
	return l
}

// rankOf puts first the party that has used least of the lane for its age.
func (s *Scheduler) rankOf(r *Request, now time.Duration) float64 {
	if r.lane.kind == resumed {
		return 0 // in order of arrival, since none is ever shed
	}
	seconds, known := s.parties.find(r.partyKey(), now)
	requests := float64(s.heldBy[r.sourceKey()] + s.waitingFor[r.partyKey()] + 1)
	if r.lane.typical > 0 {
		requests += seconds / r.lane.typical
	}
	age := min(max(r.Age, known, newborn), partySpan)
	return requests / age.Seconds()
}

func (s *Scheduler) countWaiting(r *Request, n int) {
	if r.lane.kind != resumed {
		s.queued += n
		s.waitingFor.add(r.partyKey(), n)
	}
}

// Dequeue ends a request's wait.
func (s *Scheduler) Dequeue(r *Request) {
	r.state = outside
	r.lane.remove(r)
	s.countWaiting(r, -1)
	if len(r.lane.queue) == 0 {
		s.backlog = slices.DeleteFunc(s.backlog, func(l *lane) bool { return l == r.lane })
	}
}

// Next gives a slot to the request whose turn it is, and returns it. It returns nil if none of
// those that wait has room.
func (s *Scheduler) Next(now time.Duration) *Request {
	var next *Request
	for _, l := range s.backlog {
		if !s.hasRoom(l) || next != nil && !s.goesBefore(l, next.lane, now) {
			continue
		}
		if at := slices.IndexFunc(l.queue, s.hasRoomFor); at >= 0 {
			next = l.queue[at]
		}
	}
	if next != nil {
		s.Dequeue(next)
		s.Grant(next, now)
	}
	return next
}

// IsOwed reports whether a request that found no slot would go before some that have one.
func (s *Scheduler) IsOwed(r *Request, now time.Duration) bool {
	for _, l := range s.lanes {
		if l.held > 0 && s.goesBefore(r.lane, l, now) {
			return true
		}
	}
	return false
}

// goesBefore reports whether a has had less of its share than b.
func (s *Scheduler) goesBefore(a, b *lane, now time.Duration) bool {
	ofA, ofB := a.class.share(), b.class.share()
	switch {
	case ofA == ofB:
		return a.level(now) < b.level(now)
	case ofA == Internal || ofB == Internal:
		return ofA == Internal
	}
	return s.classes[ofA].level(now)/weights[ofA] < s.classes[ofB].level(now)/weights[ofB]
}

// A Use is one lane's part of the load.
type Use struct {
	Class          Class
	Route          string
	InUse, Waiting int
	// Busy is the mean number of slots that it held in the last few seconds.
	Busy float64
}

// Uses returns that of each lane.
func (s *Scheduler) Uses(now time.Duration) []Use {
	var uses []Use
	for _, l := range s.lanes {
		lately := l.usage
		lately.advance(now)
		uses = append(uses, Use{Class: l.class, Route: l.route, InUse: l.held, Waiting: len(l.queue), Busy: lately.mean})
	}
	return uses
}
