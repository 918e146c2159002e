package filestore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	metaBucket, recordsBucket = "botbudget", "records"
	formatKey, format         = "format", "1"
	// lockWait lets a process that is stopping finish.
	lockWait = time.Second
)

// openFile opens the database, and creates it if there is none. It writes to no file that
// was there.
func openFile(path string) (*bolt.DB, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = create(path)
	case err != nil:
	case !info.Mode().IsRegular():
		err = errors.New("it is a folder or a device; name a file")
	case info.Size() == 0:
		err = damaged("it is empty")
	default:
		err = check(path)
	}
	if err != nil {
		return nil, err
	}
	return openBolt(path, false)
}

// create puts a whole file in place at once, so that no crash leaves half of one.
func create(path string) error {
	temp, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".new*")
	if err != nil {
		return fmt.Errorf("it cannot be created: %w", err)
	}
	defer os.Remove(temp.Name())
	if err := temp.Close(); err != nil {
		return err
	}
	db, err := openBolt(temp.Name(), false)
	if err != nil {
		return err
	}
	if err := errors.Join(db.Update(writeFormat), db.Close()); err != nil {
		return err
	}
	if _, err := os.Stat(path); err == nil {
		return nil // another process was quicker
	}
	return os.Rename(temp.Name(), path)
}

func writeFormat(tx *bolt.Tx) error {
	meta, err := tx.CreateBucket([]byte(metaBucket))
	if err != nil {
		return err
	}
	if _, err := tx.CreateBucket([]byte(recordsBucket)); err != nil {
		return err
	}
	return meta.Put([]byte(formatKey), []byte(format))
}

// check opens the file to read only, since bbolt follows more of its pointers when it opens
// one to write.
func check(path string) error {
	db, err := openBolt(path, true)
	if err != nil {
		return err
	}
	defer db.Close()
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return view(db, func(tx *bolt.Tx) error {
		if info.Size() < tx.Size() {
			return damaged(fmt.Sprintf("it is cut short, at %d bytes of %d", info.Size(), tx.Size()))
		}
		meta := tx.Bucket([]byte(metaBucket))
		if meta == nil {
			return errors.New("it is another program's database; name another file")
		}
		if found := string(meta.Get([]byte(formatKey))); found != format {
			return fmt.Errorf("it has format %.20q, from a newer release, and this one reads format %s; upgrade, or name another file", found, format)
		}
		return nil
	})
}

func openBolt(path string, readOnly bool) (db *bolt.DB, err error) {
	defer catchDamage(&err, debug.SetPanicOnFault(true))
	db, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: lockWait, ReadOnly: readOnly, FreelistType: bolt.FreelistMapType})
	switch {
	case err == nil:
		return db, nil
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, errors.New("it is locked by another process; stop that, or give each process a file of its own")
	case errors.As(err, new(*fs.PathError)):
		return nil, fmt.Errorf("it cannot be read and written: %w", err)
	}
	return nil, damaged("it is cut short, or is no state file (" + err.Error() + ")")
}

func view(db *bolt.DB, read func(*bolt.Tx) error) (err error) {
	defer catchDamage(&err, debug.SetPanicOnFault(true))
	return db.View(read)
}

func update(db *bolt.DB, write func(*bolt.Tx) error) (err error) {
	defer catchDamage(&err, debug.SetPanicOnFault(true))
	return db.Update(write)
}

// catchDamage turns into an error the panic or the bad address by which bbolt meets a
// damaged page. It puts SetPanicOnFault back as it was.
func catchDamage(err *error, was bool) {
	debug.SetPanicOnFault(was)
	if cause := recover(); cause != nil {
		*err = damaged(fmt.Sprintf("it is damaged (%.200v)", cause))
	}
}

func damaged(how string) error {
	return errors.New(how + "; restore it from a copy, or move it away to start with every quota whole")
}
