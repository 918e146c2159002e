package mmdb

// DefaultHostingASNs returns the built-in hosting networks, as a new map from
// ASN to owner that the caller may change.
//
// It lists well-known sellers of servers and is not complete. It leaves out
// home and mobile providers, and networks that carry many people's browsing:
// Cloudflare, Akamai's CDN and Fastly (WARP and iCloud Private Relay), Google's
// own AS15169, and carriers known mainly for consumer VPNs. People whose VPN or
// remote desktop runs in a listed network do count as part of it.
func DefaultHostingASNs() map[uint32]string {
	owners := map[string][]uint32{
		"alibaba-cloud": {37963, 45102},
		"aws":           {8987, 14618, 16509},
		"azure":         {8075},
		"colocrossing":  {36352},
		"contabo":       {40021, 51167, 141995},
		"digitalocean":  {14061},
		"dreamhost":     {26347},
		"google-cloud":  {19527, 396982},
		"hetzner":       {24940, 212317, 213230},
		"hostinger":     {47583},
		"hostwinds":     {54290},
		"huawei-cloud":  {55990, 136907},
		"ibm-cloud":     {36351},
		"ionos":         {8560},
		"leaseweb":      {7203, 28753, 30633, 60781},
		"linode":        {63949},
		"netcup":        {197540},
		"oracle-cloud":  {31898},
		"ovh":           {16276},
		"scaleway":      {12876},
		"tencent-cloud": {45090, 132203},
		"upcloud":       {202053},
		"vultr":         {20473},
	}
	asns := map[uint32]string{}
	for owner, numbers := range owners {
		for _, asn := range numbers {
			asns[asn] = owner
		}
	}
	return asns
}
