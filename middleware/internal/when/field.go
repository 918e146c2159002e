package when

import (
	"strings"

	"github.com/botbudget/botbudget/middleware/internal/urlquery"
)

// maxSureParameters is where PHP and Express stop reading a query. Beyond a higher
// limit, net/url reads none of it.
const maxSureParameters = 1000

// A field is a query parameter or a header, with globs for its value.
type field struct {
	name string
	// dashed is a header's name with hyphens for underscores. CGI reads both alike.
	dashed string
	values globs
}

func (f *field) judgeQuery(query string) Verdict {
	var t tally
	for pair := range urlquery.Pairs(query) {
		t.doubt = t.doubt || pair.Position > maxSureParameters
		f.addPair(&t, pair)
	}
	return t.verdict()
}

// addPair tallies a pair if a server could take its name for f's.
func (f *field) addPair(t *tally, pair urlquery.Pair) {
	name, nameOK := urlquery.Unescape(pair.Name)
	if name != f.name && !f.mayBeNamed(name) {
		return
	}
	value, valueOK := urlquery.Unescape(pair.Value)
	verdict := f.values.judge(value)
	allServersAgree := name == f.name && nameOK && valueOK && !pair.Ambiguous
	if !allServersAgree {
		verdict = min(verdict, Maybe)
	}
	t.add(verdict)
}

// mayBeNamed reports whether name is f's in another case, or as a list such as "a[]".
func (f *field) mayBeNamed(name string) bool {
	if strings.EqualFold(name, f.name) {
		return true
	}
	bracket := strings.IndexByte(name, '[')
	return bracket >= 0 && strings.EqualFold(name[:bracket], f.name)
}

func (f *field) judgeHeader(r *Request) Verdict {
	if f.name == "Host" { // net/http moves it out of the headers
		return f.judgeHost(r)
	}
	var t tally
	f.addValues(&t, r.HTTP.Header[f.name], Yes)
	if f.dashed != f.name {
		f.addValues(&t, r.HTTP.Header[f.dashed], Maybe)
	}
	if strings.IndexByte(f.dashed, '-') >= 0 {
		for _, name := range r.underscoredHeaders() {
			if name != f.name && strings.EqualFold(strings.ReplaceAll(name, "_", "-"), f.dashed) {
				f.addValues(&t, r.HTTP.Header[name], Maybe)
			}
		}
	}
	return t.verdict()
}

func (f *field) judgeHost(r *Request) Verdict {
	return max(f.values.judge(r.HTTP.Host), min(Maybe, f.values.judge(r.Target.Host())))
}

func (f *field) addValues(t *tally, values []string, best Verdict) {
	for _, value := range values {
		if !f.values.mayBeIn(value) {
			t.add(No)
			continue
		}
		v := f.values.judge(value)
		if v == No && strings.Contains(value, ",") {
			for member := range strings.SplitSeq(value, ",") {
				v = max(v, min(Maybe, f.values.judge(strings.TrimSpace(member))))
			}
		}
		t.add(min(best, v))
	}
}

func (r *Request) underscoredHeaders() []string {
	if !r.sawHeaders {
		r.sawHeaders = true
		var names []string
		for name := range r.HTTP.Header {
			if strings.IndexByte(name, '_') >= 0 {
				names = append(names, name)
			}
		}
		r.underscored = names
	}
	return r.underscored
}
