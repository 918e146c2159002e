package accesslog

import "strings"

// A field is one thing that a log can say of a request.
type field uint8

const (
	fieldOther field = iota // not used
	fieldClient
	fieldClientPort // an address that always ends in a port, IPv6 or not
	fieldForwarded
	fieldTime
	fieldDate // goes with a time of day
	fieldRequest
	fieldMethod
	fieldTarget
	fieldPath
	fieldQuery
	fieldHost
	fieldStatus
	fieldBytes
	fieldReferer
	fieldAgent
	fieldCache
	fieldSeconds
	fieldMillis
	fieldNanos
	fieldTimeTaken // seconds if it has a point, as CloudFront's does; else IIS's milliseconds
	fieldCount
)

// fieldNames lists what logs call each field, best first: nginx's variables,
// the keys that people give them in JSON, the keys of Traefik, Cloudflare and
// Envoy, and W3C's columns in lower case.
var fieldNames = [fieldCount]string{
	fieldClient: "remote_addr ClientAddr ClientIP c-ip client_ip clientip remote_ip remoteIp remote_address remoteAddr " +
		"client_addr realip_remote_addr downstream_remote_address ip client",
	fieldClientPort: "client_and_port",
	fieldForwarded: "http_x_forwarded_for proxy_add_x_forwarded_for request_X-Forwarded-For ClientHost x_forwarded_for x-forwarded-for " +
		"cs(x-forwarded-for) forwarded_for xff",
	fieldTime:      "msec StartUTC StartLocal EdgeStartTimestamp time_iso8601 time_local @timestamp timestamp time ts EdgeEndTimestamp start_time",
	fieldDate:      "date",
	fieldRequest:   "request request_line",
	fieldMethod:    "request_method RequestMethod ClientRequestMethod cs-method method http_method",
	fieldTarget:    "request_uri RequestPath ClientRequestURI cs-uri x-envoy-origin-path url",
	fieldPath:      "uri document_uri ClientRequestPath cs-uri-stem path request_path",
	fieldQuery:     "args query_string cs-uri-query query request_query",
	fieldHost:      "http_host RequestHost ClientRequestHost x-host-header cs-host cs(host) vhost :authority authority host server_name",
	fieldStatus:    "status DownstreamStatus EdgeResponseStatus sc-status status_code response_status response_code",
	fieldBytes:     "body_bytes_sent DownstreamContentSize EdgeResponseBodyBytes EdgeResponseBytes sc-bytes bytes_sent bytes size",
	fieldReferer:   "http_referer request_Referer ClientRequestReferer cs(referer) http_referrer referer referrer",
	fieldAgent:     "http_user_agent request_User-Agent ClientRequestUserAgent cs(user-agent) user_agent useragent userAgent user-agent agent ua",
	fieldCache:     "upstream_cache_status CacheCacheStatus x-edge-result-type cache_status",
	fieldSeconds:   "request_time",
	fieldMillis:    "duration_ms",
	fieldNanos:     "Duration",
	fieldTimeTaken: "time-taken",
}

// A meaning is what a name in a log stands for.
type meaning struct {
	field field
	rank  uint8 // of two names for a field, the higher wins
	// header is set for a request header that has no field of its own.
	header string
}

var meanings = func() map[string]meaning {
	byName := map[string]meaning{}
	for f := range fieldCount {
		rank := uint8(255)
		for name := range strings.FieldsSeq(fieldNames[f]) {
			byName[name] = meaning{field: f, rank: rank}
			rank--
		}
	}
	return byName
}()

func meaningOf(name string) meaning {
	if m, known := meanings[name]; known {
		return m
	}
	for _, prefix := range [...]string{"http_", "request_", "cs("} {
		if header, found := strings.CutPrefix(name, prefix); found {
			return meaning{header: strings.TrimSuffix(header, ")")}
		}
	}
	switch strings.ToLower(strings.ReplaceAll(name, "-", "_")) {
	case "x_real_ip", "cf_connecting_ip", "true_client_ip":
		return meaning{header: name}
	}
	return meaning{}
}
