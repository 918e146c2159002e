package mmdb_test

import (
	"fmt"
	"log"
	"net/netip"

	"github.com/botbudget/botbudget/identity/mmdb"
)

func ExampleOpen() {
	db, err := mmdb.Open("GeoLite2-ASN.mmdb", mmdb.Config{})
	if err != nil {
		log.Fatal(err)
	}
	if owner := db.Network(netip.MustParseAddr("192.0.2.1")); owner != "" {
		fmt.Println("hosted by", owner)
	}
}

func ExampleDefaultHostingASNs() {
	cfg := mmdb.Config{HostingASNs: mmdb.DefaultHostingASNs()}
	cfg.HostingASNs[64496] = "example-hosting"

	fmt.Println(cfg.HostingASNs[16509], cfg.HostingASNs[64496])
	// Output: aws example-hosting
}
