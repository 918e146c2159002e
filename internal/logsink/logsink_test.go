package logsink

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestStalledReaderHoldsUpNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		defer reader.Close()
		q := NewQueue(writer, func(error) {})
		_, _ = io.WriteString(q, "stuck\n")
		synctest.Wait()
		for range queueLength + 7 {
			_, _ = io.WriteString(q, "record\n")
		}
		assert.EqualValues(t, 7, q.Dropped())
		q.Close()
		assert.EqualValues(t, queueLength+7, q.Dropped())
	})
}

func TestFullDiskSpoilsOnlyWhatItDrops(t *testing.T) {
	var disk bytes.Buffer
	room := []int{4, 2, 0, 6, 5}
	q := NewQueue(writerFunc(func(p []byte) (int, error) {
		n, _ := disk.Write(p[:room[0]])
		if room = room[1:]; n < len(p) {
			return n, errors.New("no space left")
		}
		return n, nil
	}), func(error) {})
	for _, record := range []string{"one\n", "two\n", "three\n", "four\n", "five\n"} {
		_, _ = io.WriteString(q, record)
	}
	q.Close()
	assert.Equal(t, "one\ntw\nfour\nfive\n", disk.String())
	assert.EqualValues(t, 2, q.Dropped())
}

func TestPacedLinesCountThoseSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := Paced(slog.New(slog.NewTextHandler(&out, nil)))
		for range 100 {
			log.Error("down")
		}
		time.Sleep(pace)
		log.Error("down")
		assert.Regexp(t, `^.*msg=down\n.*msg=down skipped=99\n$`, out.String())
	})
}
