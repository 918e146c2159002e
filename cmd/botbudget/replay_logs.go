package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/accesslog"
)

// maxOpenLogs is how many plain files stay open, and so may be rotated during a
// replay. The others are opened for each read.
const maxOpenLogs = 100

// logFiles are the logs of one replay.
type logFiles struct {
	sources []accesslog.Source
	files   []*os.File
	infos   []os.FileInfo
}

func (l *logFiles) open(paths []string, stdin io.Reader) error {
	if len(paths) == 0 {
		paths = []string{"-"}
	}
	for i, path := range paths {
		if path == "-" {
			if slices.Contains(paths[:i], path) {
				return errors.New("standard input is named twice")
			}
			l.sources = append(l.sources, accesslog.Source{Name: "standard input", Reader: stdin})
			continue
		}
		if err := l.add(path); err != nil {
			return err
		}
	}
	return nil
}

func (l *logFiles) add(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	l.files = append(l.files, f)
	info, err := f.Stat()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return fmt.Errorf("%s is a folder; name the logs in it", path)
	case l.has(info):
		return fmt.Errorf("%s is named twice, which would double its traffic", path)
	}
	l.infos = append(l.infos, info)
	source := accesslog.Source{Name: path, Reader: f}
	if len(l.files) > maxOpenLogs && info.Mode().IsRegular() {
		l.files = l.files[:len(l.files)-1]
		source.Reader = io.NewSectionReader(closedFile{path, info}, 0, info.Size())
		err = f.Close()
	}
	l.sources = append(l.sources, source)
	return err
}

// A closedFile holds no descriptor between reads.
type closedFile struct {
	path string
	info os.FileInfo
}

func (c closedFile) ReadAt(b []byte, offset int64) (int, error) {
	f, err := os.Open(c.path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	if !os.SameFile(info, c.info) {
		return 0, errors.New("the file was rotated during the replay; run it again")
	}
	return f.ReadAt(b, offset)
}

// setFormat gives every log the layout of --format, if there is one.
func (l *logFiles) setFormat(text *string) error {
	if text == nil {
		return nil
	}
	format, err := accesslog.ParseFormat(*text)
	if err != nil {
		return fmt.Errorf("--format: %w", err)
	}
	for i := range l.sources {
		l.sources[i].Format = format
	}
	return nil
}

func (l *logFiles) has(info os.FileInfo) bool {
	return slices.ContainsFunc(l.infos, func(other os.FileInfo) bool { return os.SameFile(info, other) })
}

func (l *logFiles) close() {
	for _, f := range l.files {
		_ = f.Close()
	}
}

// size returns the bytes to be read, or -1 if a pipe makes that unknown.
func (l *logFiles) size() (total int64) {
	for _, info := range l.infos {
		if !info.Mode().IsRegular() {
			return -1
		}
		total += info.Size()
	}
	if len(l.infos) < len(l.sources) || total == 0 {
		return -1
	}
	return total
}

// showProgress draws a bar as the sources are read, if w is a terminal.
func (l *logFiles) showProgress(w io.Writer) (clearBar func()) {
	if !isTerminal(w) {
		return func() {}
	}
	bar := progressbar.NewOptions64(l.size(),
		progressbar.OptionSetWriter(w), progressbar.OptionSetDescription("replaying"), progressbar.OptionShowBytes(true),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	for i := range l.sources {
		l.sources[i].Reader = &progress{log: l.sources[i].Reader, bar: bar}
	}
	return func() { _ = bar.Finish() }
}

// A progress moves the bar as a log is read. What is read twice counts once.
type progress struct {
	log           io.Reader
	bar           *progressbar.ProgressBar
	offset, shown int64
}

func (p *progress) Read(b []byte) (int, error) {
	n, err := p.log.Read(b)
	p.offset += int64(n)
	if p.offset > p.shown {
		_ = p.bar.Add64(p.offset - p.shown) // a live log may outgrow its size
		p.shown = p.offset
	}
	return n, err
}

func (p *progress) Seek(offset int64, whence int) (int64, error) {
	seeker, ok := p.log.(io.Seeker)
	if !ok {
		return 0, errors.ErrUnsupported
	}
	offset, err := seeker.Seek(offset, whence)
	if err == nil {
		p.offset = offset
	}
	return offset, err
}
