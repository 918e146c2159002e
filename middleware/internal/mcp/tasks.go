package mcp

import (
	"sync"

	"github.com/botbudget/botbudget/internal/bounded"
)

// maxTasks bounds the tasks that are followed. One that is forgotten keeps its route's price.
const maxTasks = 1 << 16

// A TaskKey names one caller's task.
type TaskKey struct {
	Caller string
	ID     uint64
}

// A Task is what is known of the call that began one.
type Task struct {
	Operation string
	Arguments uint64
	// Reported is the cost that it has been charged, or nil for its route's price.
	Reported *int64
	// Judged says that the retry budget has heard how it ended.
	Judged bool
}

// Tasks follows those that this process saw begin. The zero Tasks is empty, and it is safe for
// concurrent use.
type Tasks struct {
	mu  sync.Mutex
	all map[TaskKey]Task
}

// Begin notes a task.
func (ts *Tasks) Begin(key TaskKey, t Task) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.all == nil {
		ts.all = map[TaskKey]Task{}
	}
	bounded.Put(ts.all, maxTasks, key, t)
}

// Update changes a task, and returns it as it was.
func (ts *Tasks) Update(key TaskKey, change func(*Task)) (was Task, found bool) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	was, found = ts.all[key]
	if found {
		t := was
		change(&t)
		ts.all[key] = t
	}
	return was, found
}
