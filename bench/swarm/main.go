// Command swarm measures what everyone else gets from a small origin while scrapers overload it.
//
// The origin has four workers, and serves in order of arrival. Pages and tools' calls take 30 ms,
// commit pages 200 ms and assets 2 ms, each give or take half. A swarm asks for 200 commit pages a
// second, which is ten times what it can serve. The policy has passes and capacity, and no routes.
// A page counts only if its three assets arrive too. The tools are git, a feed reader, a webhook
// and a health check. Requests start at seeded random times, whether or not earlier ones have ended.
package main

import (
	"flag"
	"fmt"
	"log"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/botbudget/botbudget/middleware"
)

// A run holds what the scenarios of one command share.
type run struct {
	duration time.Duration
	// slots holds the values of capacity.in_flight to compare.
	slots []int
}

type scenario struct {
	name, about string
	measure     func(*run) error
}

var scenarios = []scenario{
	{"idle", "no swarm", swarm{}.measure},
	{"addresses", "one request an address", swarm{perSecond: 200}.measure},
	{"cookies", "it keeps cookies, and comes back from the waiting page", swarm{perSecond: 200, keepsCookies: true}.measure},
	{"passes", "30 passes as old as the readers'", swarm{perSecond: 200, oldPasses: 30}.measure},
	{"hangup", "it hangs up after 100 ms", swarm{perSecond: 200, patience: 100 * time.Millisecond}.measure},
	{"front", "as many requests again for the front page", swarm{perSecond: 400, frontPage: true}.measure},
	{"git", "it calls itself git", swarm{perSecond: 200, userAgent: git}.measure},
	{"flood", "200 times capacity, in process", swarm{perSecond: 4000, inProcess: true}.measure},
	{"office", "50 people behind one address, on a stepped clock", office},
	{"mint", "a script that mints passes from one address, on a stepped clock", mint},
}

func main() {
	log.SetFlags(0)
	var r run
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	all := strings.Join(names, ",")
	only := flag.String("only", all, "the `scenarios` to run")
	flag.DurationVar(&r.duration, "duration", 30*time.Second, "how long each load lasts")
	slots := flag.Int("in-flight", workers, "the number of slots to compare with auto")
	flag.Parse()
	if r.duration < time.Second || *slots < 1 || flag.NArg() > 0 {
		log.Fatal("swarm: use a -duration of 1s or more, an -in-flight of 1 or more, and no arguments")
	}
	r.slots = []int{*slots, middleware.AutoInFlight}
	chosen := strings.Split(*only, ",")
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			log.Fatalf("swarm: no scenario %q; choose from %s", name, all)
		}
	}
	for _, s := range scenarios {
		if slices.Contains(chosen, s.name) {
			fmt.Printf("%s: %s\n", s.name, s.about)
			if err := s.measure(&r); err != nil {
				log.Fatalf("swarm: %s: %v", s.name, err)
			}
		}
	}
}

func report(label, format string, args ...any) {
	fmt.Printf("    %-20s %s\n", label, fmt.Sprintf(format, args...))
}

func slotsName(slots int) string {
	if slots == middleware.AutoInFlight {
		return "auto"
	}
	return strconv.Itoa(slots)
}
