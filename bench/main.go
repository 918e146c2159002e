// Command bench compares botbudget with plain rate limiters. It is a module of
// its own so that users of botbudget do not depend on them.
//
//	go run -C bench .
//
// The Redis comparison starts a redis-server from PATH on loopback, and is left
// out if there is none. So it is with nginx, Caddy and the proxy's comparison.
//
// # Method
//
// Absolute times drift by 30% or more, so the sides take turns in slices of 25 ms, and a figure is
// the median of the ratios between neighbouring slices. The quartiles lie about a tenth either side
// in memory, and a quarter with Redis or 100,000 callers.
//
//   - botbudget is the whole middleware: three windows, identity, kinds, built-in routes, the retry
//     budget and RateLimit fields, with no observer and no routes unless the scenario says so. The
//     peers have one window, or the same three when stacked, and send their usual fields.
//   - Requests carry Chrome's ten header fields, or a library's for a program. The handler writes
//     two bytes to a writer that drops them.
//   - The refused caller is one address, so its refusals can reuse their text.
//   - The state file saves 1,000 accounts' figures each second, in the background.
//   - Signed requests cycle through 4,096 signatures of a pinned key. None is remembered.
//   - With Redis, 1,000 callers go through the whole middleware, against a bare call of redis_rate.
//     The server shares the cores. A refusal is remembered for up to a second.
//   - The proxies stand before one upstream, and share the cores with it and with the callers.
//     Their slices are longer, to hold garbage collections.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"text/tabwriter"
	"time"
)

// A scenario is one job, done by botbudget and by its peers.
type scenario struct {
	name string
	// workers is how many goroutines call at once. Zero means one for each core.
	workers int
	// setUp returns botbudget's side first.
	setUp func() (sides []side, tearDown func(), err error)
}

func main() {
	only := flag.String("only", "", "run only the scenarios whose names contain this")
	rounds := flag.Int("rounds", 41, "how many slices to time each side for")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this file")
	otherProxy := flag.String("other-proxy", "", "also compare the proxy with the botbudget command at this absolute path")
	flag.Parse()
	if err := run(*only, max(*rounds, 1), *profile, *otherProxy); err != nil {
		log.Fatal(err)
	}
}

func run(only string, rounds int, profile, otherProxy string) error {
	if profile != "" {
		f, err := os.Create(profile)
		if err != nil {
			return err
		}
		defer f.Close()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "scenario\tcores\tpeer\ttimes faster\tquartiles\tour ns\tpeer ns\tour allocs\tpeer allocs")
	for _, s := range scenarios() {
		for cores := 1; cores <= min(2, runtime.NumCPU()) && strings.Contains(s.name, only); cores++ {
			if err := compare(table, s, cores, rounds); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if strings.Contains(proxyScenario, only) {
		if err := reportProxy(os.Stdout, otherProxy, rounds); err != nil {
			return err
		}
	}
	if !strings.Contains("memory", only) {
		return nil
	}
	return reportMemory(os.Stdout)
}

func scenarios() []scenario {
	return []scenario{
		{name: "admit, one caller", setUp: limiters(1, admitAll)},
		{name: "admit, 100,000 callers", setUp: limiters(100_000, admitAll)},
		{name: "refuse, one caller", setUp: limiters(1, refuseAll)},
		{name: "refuse a program, in JSON", setUp: refusedProgram},
		{name: "an account, 20 routes, 10 guards", setUp: routedAccount},
		{name: "a remembered token", setUp: rememberedToken},
		{name: "a visitor's pass", setUp: visitorPass},
		{name: "an MCP tool call", setUp: toolCall},
		{name: "log and metrics on", setUp: observed},
		{name: "20 guards that do not match", setUp: idleGuards},
		{name: "a monthly quota, in the file store", setUp: storedAccounts},
		{name: "signed request", setUp: signedRequests},
		{name: "read an answer, long string", setUp: readAnswers(longString)},
		{name: "read an answer, dense", setUp: readAnswers(denseStructure)},
		{name: "redis, one at a time", workers: 1, setUp: sharedLimiters(sharedAdmitAll, 0)},
		{name: "redis, 2 at once", workers: 2, setUp: sharedLimiters(sharedAdmitAll, 0)},
		{name: "redis, 4 at once", workers: 4, setUp: sharedLimiters(sharedAdmitAll, 0)},
		{name: "redis, 16 at once", workers: 16, setUp: sharedLimiters(sharedAdmitAll, 0)},
		{name: "redis, 64 at once", workers: 64, setUp: sharedLimiters(sharedAdmitAll, 0)},
		{name: "redis, refusing", workers: 64, setUp: sharedLimiters(refuseAll, 0)},
		{name: "redis, 1 ms away, 4 at once", workers: 4, setUp: sharedLimiters(sharedAdmitAll, time.Millisecond)},
		{name: "redis, 1 ms away, 16 at once", workers: 16, setUp: sharedLimiters(sharedAdmitAll, time.Millisecond)},
		{name: "redis, 1 ms away, 64 at once", workers: 64, setUp: sharedLimiters(sharedAdmitAll, time.Millisecond)},
	}
}
