package configfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// A report collects the faults of one file.
type report struct {
	file   string
	faults []lineFault
}

type lineFault struct {
	line int
	err  error
}

func (r *report) add(line int, subject, state, remedy string) {
	r.faults = append(r.faults, lineFault{line, fmt.Errorf("%s:%d: %s is %s: %s", r.file, line, subject, state, remedy)})
}

// err joins the faults in the order of their lines. It is nil if there are none.
func (r *report) err() error {
	slices.SortStableFunc(r.faults, func(a, b lineFault) int { return cmp.Compare(a.line, b.line) })
	errs := make([]error, len(r.faults))
	for i, f := range r.faults {
		errs[i] = f.err
	}
	return errors.Join(errs...)
}
