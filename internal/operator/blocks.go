package operator

import (
	"context"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/botbudget/botbudget/middleware"
)

// Blocks is the answer to List.
type Blocks struct {
	Blocks []Blocked `json:"blocks"`
}

// Blocked is one of the operator's blocks. Caller is empty if the store has only its hash.
type Blocked struct {
	Caller         string `json:"caller"`
	Hash           string `json:"hash"`
	BlockedSeconds int64  `json:"blocked_seconds"`
}

func (h *handler) list(ctx context.Context) (Blocks, *Failure) {
	blocks, err := h.budget.Blocks(ctx)
	list := Blocks{[]Blocked{}}
	for _, b := range blocks {
		list.Blocks = append(list.Blocks, Blocked{b.Caller, b.Hash, seconds(b.Left)})
	}
	return list, storeFailure(err)
}

// isListed reports whether List shows the name.
func (h *handler) isListed(ctx context.Context, name string) bool {
	blocks, _ := h.budget.Blocks(ctx) // a store that fails lists nobody
	return slices.ContainsFunc(blocks, func(b middleware.BlockedCaller) bool { return b.Caller == name })
}

// Print writes the list for a person.
func (list Blocks) Print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(list.Blocks) == 0 {
		fmt.Fprintln(table, "The operator has blocked nobody.")
	} else {
		fmt.Fprintln(table, "CALLER\tENDS IN")
	}
	for _, b := range list.Blocks {
		name := b.Caller
		if name == "" {
			name = "(name not known, hash " + b.Hash + ")"
		}
		fmt.Fprintf(table, "%s\t%s\n", printable(name), span(b.BlockedSeconds))
	}
	return table.Flush()
}
