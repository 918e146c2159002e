package service

import (
	"io"
	"log/slog"

	"github.com/botbudget/botbudget/internal/logsink"
	"github.com/botbudget/botbudget/middleware"
)

// A DecisionLog writes a line for each request, and never holds one up.
type DecisionLog struct {
	observe middleware.Observer
	records *logsink.Queue
	file    *logsink.File // nil for standard output
	log     *slog.Logger
}

// OpenDecisionLog appends to the file at path, or writes to stdout for "-". For "" it returns
// a log that does nothing.
func OpenDecisionLog(path string, stdout io.Writer, log *slog.Logger) (*DecisionLog, error) {
	d, out := &DecisionLog{log: log}, stdout
	if path == "" {
		return d, nil
	}
	if path != "-" {
		file, err := logsink.OpenFile(path)
		if err != nil {
			return nil, err
		}
		d.file, out = file, file
	}
	losses := logsink.Paced(log)
	d.records = logsink.NewQueue(out, func(err error) { losses.Error("botbudget: the decision log is dropping records", "error", err) })
	d.observe = middleware.LogObserver(slog.New(slog.NewJSONHandler(d.records, nil)))
	return d, nil
}

func (d *DecisionLog) dropped() uint64 {
	if d.records == nil {
		return 0
	}
	return d.records.Dropped()
}

// Reopen sends later lines to the file that has the name now, and logs how that went.
func (d *DecisionLog) Reopen() {
	if d.file == nil {
		return
	}
	if err := d.file.Reopen(); err != nil {
		d.log.Error("botbudget: the decision log was not reopened, and the old file stays in use", "error", err)
	} else {
		d.log.Info("botbudget: the decision log was reopened")
	}
}

// Close gives waiting lines a short time to be written. Call it once.
func (d *DecisionLog) Close() {
	if d.records != nil {
		d.records.Close()
	}
	if d.file != nil {
		_ = d.file.Close() // each write has reported its own fault
	}
}
