package configfile_test

import (
	"fmt"
	"log"

	"github.com/botbudget/botbudget/middleware/configfile"
)

func ExampleLoad() {
	cfg, err := configfile.Load("testdata/botbudget.yaml")
	if err != nil {
		log.Fatal(err)
	}
	limit := cfg.Tiers["partner"].Limits[0]
	fmt.Println(cfg.Mode, limit.Quota, limit.Window)
	// Output: enforce 6000 1m0s
}
