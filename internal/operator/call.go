// Package operator is both ends of the admin calls that show, reset, block and
// unblock a caller, and list the blocks and the usage.
package operator

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

const (
	// TokenVariable names the environment variable that holds the token, at both ends.
	TokenVariable = "BOTBUDGET_ADMIN_TOKEN"
	// Path is followed by an Action.
	Path = "/caller/"

	maxName = 2048
	day     = 24 * time.Hour
)

// An Action is what a call does to a caller.
type Action string

// The actions.
const (
	Show    Action = "show"
	Reset   Action = "reset"
	Block   Action = "block"
	Unblock Action = "unblock"
	// List is of the operator's blocks, and takes no caller.
	List Action = "list"
	// CurrentUsage and PreviousUsage are of all accounts and orgs, and take no caller.
	CurrentUsage  Action = "usage"
	PreviousUsage Action = "previous-usage"
)

var methods = map[Action]string{
	Show: http.MethodGet, List: http.MethodGet, Reset: http.MethodPost, Block: http.MethodPost, Unblock: http.MethodPost,
	CurrentUsage: http.MethodGet, PreviousUsage: http.MethodGet,
}

func (a Action) isUsage() bool     { return a == CurrentUsage || a == PreviousUsage }
func (a Action) takesCaller() bool { return a != List && !a.isUsage() }

// A Call is an Action on the caller of that Name. For is how long a Block lasts.
type Call struct {
	Action    Action
	Name, For string
}

// An Answer is a Report, the Blocks or the Usage. It is sent as JSON.
type Answer interface {
	// Print writes it for a person.
	Print(io.Writer) error
}

// A Failure is the answer to a call that was not carried out.
type Failure struct {
	Code   string `json:"code"`
	Detail string `json:"detail"`
	status int
}

func (f *Failure) Error() string { return f.Detail }

// InArguments reports whether the Call itself is at fault.
func (f *Failure) InArguments() bool {
	return f.status == http.StatusBadRequest || f.status == http.StatusUnprocessableEntity
}

// Token returns the token in the environment, or "" if there is none.
func Token() (string, error) {
	token := strings.TrimSpace(strings.TrimPrefix(os.Getenv(TokenVariable), "\ufeff"))
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", errors.New(TokenVariable + " must be one line of printable ASCII")
	}
	return token, nil
}

var daysAndRest = regexp.MustCompile(`^(?:(\d{1,4})d)?(\d.*)?$`)

// ParseSpan reads the length of a block: a Go duration, which days may precede.
func ParseSpan(text string) (time.Duration, error) {
	if parts := daysAndRest.FindStringSubmatch(text); parts != nil {
		days, _ := time.ParseDuration("0" + parts[1] + "h")
		rest, err := time.ParseDuration("0" + parts[2])
		if span := 24*days + rest; err == nil && span >= time.Second && span <= limiter.MaxWindow {
			return span, nil
		}
	}
	return 0, fmt.Errorf("%.40q is no length for a block: use 1s to 366d, such as 90m, 1h or 7d", text)
}
