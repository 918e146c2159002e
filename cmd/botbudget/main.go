package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/botbudget/botbudget/internal/service"
)

const (
	exitOK           = 0
	exitFailed       = 1
	exitWrongCall    = 2
	exitInconclusive = 3
)

// commands lists the subcommands. Each has a file of its own and a method
// Run(context.Context, streams) error.
type commands struct {
	Version versionFlag `help:"Print the build, and exit."`

	Init  initCommand  `cmd:"" help:"Print a starting policy for a kind of site."`
	Check checkCommand `cmd:"" help:"Print the policy that a file puts in force, or its faults."`

	Verify verifyCommand `cmd:"" help:"Check the Web Bot Auth signature of a saved request."`
	Proxy  proxyCommand  `cmd:"" help:"Hold callers to their budgets in front of another server."`
	Auth   authCommand   `cmd:"" help:"Decide requests for nginx, Caddy or Traefik, as their forward-auth server."`
	Caller callerCommand `cmd:"" help:"Show, reset, block or unblock a caller of a running proxy, or list the blocks."`
	Usage  usageCommand  `cmd:"" help:"List what each account and org of a running proxy has spent of its calendar quotas."`
	Replay replayCommand `cmd:"" help:"Run logs through a policy, and report what it would have refused."`
	Probe  probeCommand  `cmd:"" help:"Check that a service of your own enforces the limit it advertises."`

	Keygen    keygenCommand    `cmd:"" help:"Make a signing key for an agent."`
	Sign      signCommand      `cmd:"" help:"Print the header lines that sign a GET, for curl -H @-."`
	Directory directoryCommand `cmd:"" help:"Publish an agent's keys, or check how they are published."`
}

// streams are a command's standard input, output and error.
type streams struct {
	in       io.Reader
	out, err io.Writer
}

// A wrongCall is a fault in the arguments or in a file that they name.
type wrongCall struct{ error }

// These end a command whose output has already said why.
var (
	errReported     = errors.New("reported")
	errInconclusive = errors.New("inconclusive")
)

func main() {
	if len(os.Args) > 1 && (os.Args[1] == "proxy" || os.Args[1] == "auth") {
		// Before the policy is read, and after the last request, these ask for nothing.
		hold(reopenSignals...)
	}
	os.Exit(run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run carries out one command line and returns the exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	if slices.ContainsFunc(args, looksLikeKey) { // any other error would quote the argument
		fmt.Fprintln(stderr, "botbudget: an argument holds a key itself; give the name of the key's file")
		return exitWrongCall
	}
	helped := false
	parser := kong.Must(&commands{},
		kong.Name("botbudget"),
		kong.Description(overview),
		kong.Writers(stdout, stderr),
		kong.Exit(func(int) { helped = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	command, err := parser.Parse(args)
	if helped {
		return exitOK
	}
	if err != nil {
		fmt.Fprintf(stderr, "botbudget: %v\nRun botbudget --help for usage.\n", err)
		return exitWrongCall
	}

	err = command.Run(streams{stdin, stdout, stderr})
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errReported):
		return exitFailed
	case errors.Is(err, errInconclusive):
		return exitInconclusive
	}
	fmt.Fprintf(stderr, "botbudget: %v\n", err)
	if errors.As(err, new(wrongCall)) || errors.As(err, new(service.SettingError)) {
		return exitWrongCall
	}
	return exitFailed
}
