package limiter

import "github.com/botbudget/botbudget/limiter/internal/calendar"

// A book is a bucket that has a statement. It is outside the cap on callers, and stays
// until its last period of spending is no longer the previous one.
type book struct {
	id   bucketID
	next *book // of the same owner

	name, payer string
	quota       int64
	period      Period
	level       level
	previous    calendar.Span
	unsaved     bool
}

// find returns the owner's book with this name, given the owner's first.
func (b *book) find(name uint64) *book {
	for b != nil && b.id.name != name {
		b = b.next
	}
	return b
}

// span returns the period of the last change.
func (b *book) span() calendar.Span {
	return b.level.cycle(b.period).After(b.previous, b.level.markedDay()*calendar.Day, b.level.spent)
}

// asOf returns nothing for a bucket whose limit has become a rolling one.
func (b *book) asOf(wall int64) (current, previous calendar.Span) {
	if !b.level.isMarked() {
		return calendar.Span{}, calendar.Span{}
	}
	return b.level.cycle(b.period).AsOf(wall, b.span(), b.previous)
}

// ends returns when, by the wall clock, the book may be forgotten.
func (b *book) ends() int64 {
	if !b.level.isMarked() {
		return b.level.at + 2*MaxWindow.Microseconds()
	}
	return b.level.cycle(b.period).Around(b.span().Until).Until
}

// write replaces the level, and keeps the figure of a period that it leaves behind.
func (b *book) write(l *level, period Period) {
	if b.level.isMarked() && l.isMarked() && l.markedDay() != b.level.markedDay() && b.level.spent > 0 {
		if last := b.span(); last.Until <= l.markedDay()*calendar.Day {
			b.previous = last
		}
	}
	b.level, b.period = *l, period
}

// addBook first looks at two owners' books, and forgets them if all are over.
func (t *table) addBook(b *book, wall int64) {
	looked := 0
	for owner, first := range t.books {
		for first != nil && first.ends() <= wall {
			first = first.next
		}
		if first == nil {
			delete(t.books, owner)
		}
		looked++
		if looked == 2 {
			break
		}
	}
	t.linkBook(b)
}

func (t *table) linkBook(b *book) {
	if t.books == nil {
		t.books = map[uint64]*book{}
	}
	b.next = t.books[b.id.owner]
	t.books[b.id.owner] = b
}
