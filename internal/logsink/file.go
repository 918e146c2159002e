package logsink

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"
)

// A File is appended to by name, so that it can be rotated. A FIFO fails each
// Write until it has a reader. It is safe for concurrent use.
type File struct {
	path string
	open atomic.Pointer[os.File] // nil while a FIFO has had no reader
}

// OpenFile makes the file if it is missing. It does not wait for a FIFO's reader.
func OpenFile(path string) (*File, error) {
	f := &File{path: path}
	return f, f.Reopen()
}

// Reopen sends later records to the file that has the name now. After an error
// they still go to the old one.
func (f *File) Reopen() error {
	next, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o640)
	if err != nil && (!errors.Is(err, syscall.ENXIO) || !isFIFO(f.path)) {
		return err
	}
	if old := f.open.Swap(next); old != nil {
		_ = old.Close() // each Write has reported its own fault
	}
	return nil
}

func isFIFO(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == os.ModeNamedPipe
}

var errNoReader = errors.New("the FIFO has no reader")

func (f *File) Write(record []byte) (written int, err error) {
	if f.open.Load() == nil {
		if err := f.Reopen(); err != nil {
			return 0, err
		}
	}
	for file := f.open.Load(); file != nil; file = f.open.Load() {
		n, err := file.Write(record[written:])
		if written += n; !errors.Is(err, os.ErrClosed) || f.open.Load() == file {
			return written, err
		}
		// Reopen came between the load and the write.
	}
	return written, errNoReader
}

// Close closes the file that is open.
func (f *File) Close() error {
	if file := f.open.Load(); file != nil {
		return file.Close()
	}
	return nil
}
