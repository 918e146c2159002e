package filestore

import (
	"bytes"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/limiter/internal/saved"
)

const (
	// maxStrangers bounds each class of record that callers can multiply.
	maxStrangers = 10_000
	// sweepStep is how many records each write looks at, to delete those that have ended.
	sweepStep = 256
)

// A file is the open database, with what has yet to be written to it.
type file struct {
	db *bolt.DB
	// pending has the new values. Nil deletes a record.
	pending map[key][]byte
	// bounded has the end of each record in the classes that are bounded.
	bounded map[saved.Class]map[key]int64
	// now is the time of the latest change. The store has no clock of its own.
	now   int64
	swept key
}

// load opens the file, and restores its records to memory.
func load(path string, memory *limiter.Memory) (*file, error) {
	db, err := openFile(path)
	if err != nil {
		return nil, err
	}
	f := &file{db: db, pending: map[key][]byte{}, bounded: map[saved.Class]map[key]int64{saved.Penalty: {}, saved.Stranger: {}}}
	names := map[string]string{} // so that a million records share a few
	err = view(db, func(tx *bolt.Tx) error {
		return tx.Bucket([]byte(recordsBucket)).ForEach(func(k, value []byte) error {
			r, err := decode(value)
			if err != nil {
				return damaged(err.Error())
			}
			if _, known := names[r.Name]; !known {
				names[r.Name] = r.Name
			}
			r.Name = names[r.Name]
			if ends, isBounded := f.bounded[r.Class]; isBounded {
				ends[key(k)] = r.Ends
			}
			memory.Restore(&r)
			return nil
		})
	})
	if err != nil {
		_ = db.Close()
		return nil, err
	}
	return f, nil
}

// write saves the changes, and those that it could not save before.
func (f *file) write(changes []saved.Record) error {
	if len(changes) > 0 {
		f.now = 0
		for i := range changes {
			f.now = max(f.now, changes[i].At)
		}
		f.dropEndedStrangers()
	}
	for i := range changes {
		f.queue(&changes[i])
	}
	if len(f.pending) == 0 {
		return nil
	}
	if err := update(f.db, f.writePending); err != nil {
		return err
	}
	f.pending = map[key][]byte{}
	return nil
}

func (f *file) dropEndedStrangers() {
	for _, ends := range f.bounded {
		for k, end := range ends {
			if end <= f.now {
				delete(ends, k)
				f.pending[k] = nil
			}
		}
	}
}

// queue leaves out a record for which its class has no room.
func (f *file) queue(r *saved.Record) {
	k := keyOf(r)
	class := r.Class
	if _, wasPenalty := f.bounded[saved.Penalty][k]; wasPenalty && class == saved.Stranger {
		class = saved.Penalty // it keeps the room that it has
	}
	ends, isBounded := f.bounded[class]
	hasEnded := r.Ends <= r.At
	if _, hasRoom := ends[k]; isBounded && !hasEnded && !hasRoom && len(ends) >= maxStrangers {
		return
	}
	for _, other := range f.bounded {
		delete(other, k)
	}
	if hasEnded {
		f.pending[k] = nil
		return
	}
	if isBounded {
		ends[k] = r.Ends
	}
	r.Class = class
	f.pending[k] = encode(r)
}

func (f *file) writePending(tx *bolt.Tx) error {
	records := tx.Bucket([]byte(recordsBucket))
	for _, k := range f.nextEnded(records) {
		if _, changed := f.pending[k]; !changed {
			f.pending[k] = nil
		}
	}
	// bbolt inserts in order far faster than at random.
	keys := slices.SortedFunc(maps.Keys(f.pending), func(a, b key) int { return bytes.Compare(a[:], b[:]) })
	for i, k := range keys {
		var err error
		if value := f.pending[k]; value == nil {
			err = records.Delete(keys[i][:])
		} else {
			err = records.Put(keys[i][:], value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// nextEnded goes on through the records from where it last stopped.
func (f *file) nextEnded(records *bolt.Bucket) (ended []key) {
	cursor := records.Cursor()
	k, value := cursor.Seek(f.swept[:])
	for seen := 0; k != nil && seen < sweepStep; seen++ {
		if r, err := decode(value); err == nil && r.Ends <= f.now {
			ended = append(ended, key(k))
		}
		k, value = cursor.Next()
	}
	f.swept = key{}
	copy(f.swept[:], k)
	return ended
}
