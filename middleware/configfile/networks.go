package configfile

import (
	"strconv"
	"strings"

	"github.com/botbudget/botbudget/identity/mmdb"
	"github.com/botbudget/botbudget/middleware"
)

// networkSources is middleware.Networks with a database in place of the func.
type networkSources struct {
	ranges   []middleware.NetworkRanges
	database value
	asns     map[uint32]string
}

func networkKeys(n *networkSources) []field {
	return []field{
		key("Ranges", &n.ranges, list(object(rangesKeys))),
		key("Lookup", &n.database, func(v value) (value, bool) { return v, true }).named("mmdb_file"),
		key("HostingASNs", &n.asns, hostingASNs).named("hosting_asns"),
	}
}

func rangesKeys(r *middleware.NetworkRanges) []field {
	return []field{
		key("Owner", &r.Owner, text),
		key("URL", &r.URL, text),
		key("File", &r.File, filePath),
	}
}

func networks(v value) (middleware.Networks, bool) {
	sources, ok := object(networkKeys)(v)
	out := middleware.Networks{Ranges: sources.ranges}
	if sources.database.node == nil {
		if sources.asns != nil {
			v.complain(v.keyLine, "without mmdb_file", "add it, or remove hosting_asns")
		}
		return out, ok
	}
	path, ok := filePath(sources.database)
	if !ok {
		return out, false
	}
	db, err := mmdb.Open(path, mmdb.Config{HostingASNs: sources.asns})
	if err != nil {
		return out, sources.database.fail("name an ASN database in MMDB format (" + err.Error() + ")")
	}
	out.Lookup = db.Network
	return out, true
}

// hostingASNs reads a mapping from numbers, with or without "AS", to owners.
func hostingASNs(v value) (map[uint32]string, bool) {
	entries, ok := v.distinctEntries("write a mapping from each AS number to its owner, such as {16509: aws}")
	asns := map[uint32]string{}
	for _, e := range entries {
		owner := v.child(e, v.path.Key(e.key))
		asn, err := strconv.ParseUint(strings.TrimPrefix(strings.ToUpper(e.key), "AS"), 10, 32)
		if err != nil {
			owner.complain(e.line, "not an AS number", "write the number first, such as 16509: aws")
			continue
		}
		asns[uint32(asn)], _ = nonZero(text[string], "name the network's owner")(owner)
	}
	return asns, ok
}
