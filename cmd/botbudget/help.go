package main

// This file has the long help of the commands. That of a flag is in its struct tag.

const overview = `Learn who is calling, and hold each caller to a budget.

The exit status is 0 on success, 1 if a check or the work fails, 2 for a bad flag or a bad file that a flag names,
and 3 if probe is inconclusive.`

func (initCommand) Help() string {
	return `The policy is commented, and in shadow mode. Put your own login and webhook paths in place of the common ones.`
}

func (checkCommand) Help() string {
	return `Defaults are filled in, each list stops after 50 entries, and no secret or account is shown. It reads the files
and variables that the policy names, and uses no network. Faults give the exit status 2. Warnings, such as for a guard
that can never match, go to standard error and leave it 0.`
}

func (verifyCommand) Help() string {
	return `The request is taken as sent to https:// and its Host. It may be 4 MiB long, with any line endings, and a signed
body must be the bytes that were sent. Without --keys, the agent's directory is fetched, over https and from public
addresses only. The exit status is 0 only if the request is verified. The output is one JSON object:

	outcome  verified, invalid, unverified or unsigned
	reason   a stable code, such as expired, unknown-key or
	         directory-unavailable
	detail   what went wrong, for a person
	agent    the key directory's URL; only a claim unless verified
	keyid    as sent
	base     the signature base, with every covered field, secret or not`
}

func (callerCommand) Help() string {
	return `show charges nothing. A limit is SPENT if it has nothing left, and BLOCKED while its block lasts. In shadow mode
both read "would refuse". Denials, and limits keyed on part of a request, are named after "also under".

reset leaves shared buckets and the operator's block. A block does not hold on exempt routes, and in shadow mode it is only
logged. With Redis it reaches the other replicas within 2 s. Names are exact, and an IPv6 address stands for its /64.

The JSON, also over HTTP, has caller, tier, org, blocked_seconds, block_mode, limits and any unlisted. Each limit has name,
per, unit, quota, remaining, reset_seconds, blocked, mode, window_seconds or resets, and any route, guard and by. That of
list has blocks, each with caller, hash and blocked_seconds. Over HTTP, a failure has a code and a detail:

	400 bad-call        a bad action or length, or a name over 2,048 bytes
	401 wrong-token
	404 off             the proxy has no token
	405 wrong-method    a change was asked for with GET
	422 unknown-caller  no caller can have the name
	503 store-failed, lookup-failed

An --admin with no scheme is http, which carries the token in the clear, so use loopback or a tunnel.`
}

func (usageCommand) Help() string {
	return `The columns are kind, id, limit, unit, from, until, spent and quota. A period includes from and not until. A route's
or a guard's limit is written name/limit. In CSV, text that does not begin with a letter has an apostrophe before it, so that
a spreadsheet keeps it as text. The JSON has a list "usage", with names as they are, and route and guard apart.

If the proxy has no token, --admin must be an IP address, localhost or a socket.`
}

func (replayCommand) Help() string {
	return `Logs are merged in time order, and empty ones are skipped. A time with no zone is UTC. These formats need no flag:
common, combined, vhost_combined, nginx-main, ingress-nginx, json, caddy, traefik-json, traefik-clf, cloudflare, aws-alb,
aws-elb, cloudfront, w3c, haproxy, haproxy-clf, envoy, envoy-json, istio, decision-json and decision-text.

--format takes the bare text or the whole log_format directive. It needs an address, a time and a request. Without a status,
every request counts as a success. A format is refused if it is ambiguous, as with an unquoted $http_cookie before a space,
but $uri$is_args$args is fine. These names serve as its variables and as the keys of flat JSON, and the first wins:

	address     remote_addr client_ip clientip remote_ip remoteIp
	            remote_address remoteAddr client_addr realip_remote_addr
	            downstream_remote_address ip client
	forwarded   http_x_forwarded_for proxy_add_x_forwarded_for
	            x_forwarded_for forwarded_for xff
	time        msec time_iso8601 time_local @timestamp timestamp time ts
	            start_time
	request     request request_line; or a method with a target or path
	method      request_method method http_method
	target      request_uri x-envoy-origin-path url
	path        uri document_uri path request_path
	query       args query_string query request_query
	host        http_host vhost :authority authority host server_name
	status      status status_code response_status response_code
	size        body_bytes_sent bytes_sent bytes size
	referrer    http_referer http_referrer referer referrer
	User-Agent  http_user_agent user_agent useragent userAgent user-agent
	            agent ua
	duration    request_time duration_ms
	cache       upstream_cache_status cache_status

A policy's client_ip_header is read from a variable such as http_cf_connecting_ip. A common-format line that starts with a list
of addresses counts for the first, which a caller can forge.

--suggest keeps the requests in a file in TMPDIR, and takes several times as long. It writes only a policy that loads, and never
over a log, the given policy or a file that it names.`
}

func (probeCommand) Help() string {
	return `It reads the RateLimit fields of one GET and sends more, eight at a time and for 2 minutes at most. That spends the
budget of the address or key that it runs with. The verdict is one of these:

	enforced      a 429 came before more were served than the limit allows
	not enforced  more were served than the limit and its refill allow
	inconclusive  no limit is advertised, the burst was too small or slow,
	              or an answer failed or came from a cache`
}

func (keygenCommand) Help() string {
	return `It writes a private Ed25519 JWK with mode 0600, and prints the public JWK Set.`
}

func (signCommand) Help() string {
	return `The lines are Signature-Agent, Signature-Input and Signature. The key may be a private JWK, or unencrypted PEM from
openssl genpkey, ecparam -genkey or genrsa: Ed25519, P-256, P-384, or RSA of 2048 to 4096 bits, which signs as
rsa-pss-sha512. Convert DER or encrypted PEM with openssl pkey. Cloudflare accepts only Ed25519.`
}

func (directoryServeCommand) Help() string {
	return `Each key signs the answer, so the server needs the private keys. It reads them once, at the start. A host that --host
does not name gets the keys unsigned.`
}

func (directoryCheckCommand) Help() string {
	return `It fetches the directory once, and is stricter than botbudget's verifier. Any of these faults gives the exit status 1:

	unreachable, address, tls, size  no answer in 2 s, a private address, an
	                                 untrusted certificate, or over 64 KiB
	redirect, status                 any answer but 200
	media-type                       not the directory's media type
	shape, no-keys                   not a plain JWK Set of 1 to 32 keys
	private-key, test-key            anyone can sign with the key
	unusable-key, duplicate-key      malformed, weak, unsupported or repeated
	kid, alg                         not the thumbprint; not a JOSE name
	milliseconds, time-format,       a key's nbf or exp
	key-expired, key-not-yet-valid
	caching                          no lifetime, or it may not be cached
	digest                           Content-Digest is absent or wrong
	signature-lifetime               it expires before a cached copy does
	other signature- codes           absent, invalid or incomplete

What Cloudflare's verifier would refuse is listed apart, and leaves the status alone. Cloudflare also needs the directory to be
registered, which cannot be checked from outside.`
}
