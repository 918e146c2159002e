package accesslog

const (
	formatMain       = "nginx-main"
	formatTraefikCLF = "traefik-clf"
	formatALB        = "aws-alb"
)

// A layout is a text format that is told by its looks. Its maker may add
// fields at the end.
type layout struct {
	name string
	*template
}

const (
	balancerLayout = `$time_iso8601 $elb $client_and_port $target $request_wait $request_time $response_wait $status $target_status ` +
		`$received $bytes_sent "$request" "$http_user_agent"`
	envoyStart = `${prefix}[$time_iso8601] "$request" $status $flags `
	envoyEnd   = `$received $bytes_sent $duration_ms $service_time "$http_x_forwarded_for" "$http_user_agent" "$id" "$http_host" "$upstream"`
)

// layouts are tried in order.
var layouts = []layout{
	newLayout(formatALB, `$type `+balancerLayout, unescape),
	newLayout("aws-elb", balancerLayout, unescape),
	newLayout("istio", envoyStart+`$details $termination "$failure" `+envoyEnd+` $cluster $source $local $remote_addr $more`, nil),
	newLayout("envoy", envoyStart+envoyEnd, nil),
}

// endings are what may follow the User-Agent of the combined format.
var endings = []layout{
	newLayout(formatTraefikCLF, `$count "$router" "$server" ${duration_ms}ms`, unescape),
	newLayout("ingress-nginx", `$length $request_time [$upstream] [`, unescape),
	newLayout(formatMain, `"$http_x_forwarded_for"`, unescape),
}

func newLayout(name, text string, unescape func(string) string) layout {
	t, err := newTemplate(text, unescape)
	if err != nil {
		panic(name + ": " + err.Error())
	}
	return layout{name, t}
}

func parseLayouts(line string, e *Entry) (format, why string) {
	for _, l := range layouts {
		var v values
		if _, ok := l.match(line, &v); !ok {
			continue
		}
		format, fault := v.finish(l.name, e)
		if format != "" {
			return format, ""
		}
		if _, timed := v.time(); timed && why == "" {
			why = fault
		}
	}
	return "", why
}
