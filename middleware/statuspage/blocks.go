package statuspage

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/botbudget/botbudget/middleware"
)

const shownBlocks = 100

// blocks lists the operator's blocks.
type blocks struct {
	Total   int        `json:"total"`
	Callers []blockRow `json:"callers"`
	// Error says why they are not known.
	Error string `json:"error,omitempty"`
}

type blockRow struct {
	Caller string  `json:"caller"`
	Hash   string  `json:"hash"`
	Left   seconds `json:"blocked_seconds"`
}

// readBlocks does not wait for a store that is known to be down.
func readBlocks(ctx context.Context, m *middleware.Middleware, storeDown bool) blocks {
	b := blocks{Callers: []blockRow{}}
	if storeDown {
		b.Error = "the store is not answering"
		return b
	}
	ctx, cancel := context.WithTimeout(ctx, usageTimeout)
	defer cancel()
	all, err := m.Blocks(ctx)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		b.Error = err.Error()
	}
	b.Total = len(all)
	for _, block := range all[:min(len(all), shownBlocks)] {
		b.Callers = append(b.Callers, blockRow{block.Caller, block.Hash, roundUp(block.Left)})
	}
	return b
}

// Command returns the caller command with these arguments, for pasting into a shell.
// It is empty if the page is not the command's.
func (r *report) Command(args ...string) string {
	if r.admin == "" {
		return ""
	}
	words := []string{"botbudget", "caller"}
	for _, arg := range append(args, "--admin", r.admin) {
		words = append(words, shellWord(arg))
	}
	return strings.Join(words, " ")
}

var plainWord = regexp.MustCompile(`^[\w.:/@-]+$`)

// shellWord quotes text for a POSIX shell. Callers choose parts of their names.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
