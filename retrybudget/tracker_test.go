package retrybudget_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/retrybudget"
)

func Example() {
	tracker, now := retrybudget.New(retrybudget.Config{}), time.Now()
	for _, status := range []int{503, 200, 200} {
		request := retrybudget.RequestOf(httptest.NewRequest(http.MethodGet, "/report", nil))
		attempt := tracker.Classify("account:acme", &request, now)
		fmt.Printf("cause %q, needs the floor: %v\n", attempt.Cause, attempt.NeedsFloor())
		tracker.Admitted(&attempt)
		tracker.Served(&attempt, &request, retrybudget.Answer{Status: status, Failed: retrybudget.FailedStatus(status)}, 0.08, now)
	}
	// Output:
	// cause "", needs the floor: false
	// cause "repeat", needs the floor: true
	// cause "", needs the floor: false
}

type rig struct {
	*retrybudget.Tracker
	testenv.Clock
	caller string
}

func newRig() *rig { return &rig{Tracker: retrybudget.New(retrybudget.Config{}), caller: "a"} }

func get(target string, headers ...string) *http.Request {
	path, query, _ := strings.Cut(target, "?")
	r := &http.Request{Method: http.MethodGet, URL: &url.URL{Path: path, RawQuery: query}, Header: http.Header{}}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return r
}

func marked() *http.Request { return get("/", "X-Stainless-Retry-Count", "1") }

func (g *rig) classify(r *http.Request) *retrybudget.Attempt {
	return new(g.Classify(g.caller, new(retrybudget.RequestOf(r)), g.Now()))
}

func (g *rig) serve(r *http.Request, status int) *retrybudget.Attempt {
	a := g.classify(r)
	g.Admitted(a)
	g.Served(a, new(retrybudget.RequestOf(r)), retrybudget.Answer{Status: status, Failed: retrybudget.FailedStatus(status)}, 0.08, g.Now())
	return a
}

func TestMarkers(t *testing.T) {
	for name, values := range map[string][2]string{
		"X-Stainless-Retry-Count":    {"0", "1"},
		"Amz-Sdk-Request":            {"attempt=1; max=3", "ttl=20260101T000000Z; attempt=2; max=3"},
		"X-Envoy-Attempt-Count":      {"1", "2"},
		"Grpc-Previous-Rpc-Attempts": {"junk", "1"},
		"X-Goog-Api-Client":          {"gl-go/1.26 gccl-attempt-count/1", "gccl-invocation-id/7 gccl-attempt-count/2 gl-go/1.26"},
		"Retry-Attempt":              {"-1", "3"},
	} {
		assert.Empty(t, newRig().serve(get("/", name, values[0]), 200).Cause, name)
		assert.Equal(t, retrybudget.CauseDeclared, newRig().serve(get("/", name, values[1]), 200).Cause, name)
	}
}

func TestRepeats(t *testing.T) {
	g := newRig()
	g.serve(get("/a?x=1"), 400)
	assert.Empty(t, g.serve(get("/a?x=2"), 200).Cause)
	g.caller = "b"
	assert.Empty(t, g.serve(get("/a?x=1"), 200).Cause)
	g.caller = "a"
	g.Step(9 * time.Minute)
	assert.Equal(t, retrybudget.CauseRepeat, g.serve(get("/a?x=1"), 400).Cause)
	g.Step(10 * time.Minute)
	assert.Empty(t, g.serve(get("/a?x=1"), 404).Cause)
	assert.Empty(t, g.serve(get("/a?x=1"), 404).Cause)

	post := func(key string) *http.Request {
		r := get("/pay", "Idempotency-Key", key)
		r.Method, r.ContentLength = http.MethodPost, -1
		return r
	}
	g.serve(post(""), 500)
	g.serve(post("k1"), 500)
	assert.Empty(t, g.serve(post(""), 200).Cause)
	assert.Empty(t, g.serve(post("k2"), 200).Cause)
	assert.Equal(t, retrybudget.CauseRepeat, g.serve(post("k1"), 200).Cause)
}

func TestLoops(t *testing.T) {
	for _, ending := range []int{200, 404, 503} {
		g := newRig()
		for i := range retrybudget.RunLength {
			require.Empty(t, g.serve(get(fmt.Sprint("/items/", i)), 422).Cause)
			require.Empty(t, g.serve(get(fmt.Sprint("/users/", i)), 200).Cause)
		}
		assert.Equal(t, retrybudget.CauseLoop, g.serve(get("/items/x1"), ending).Cause)
		assert.Empty(t, g.serve(get("/items/x2"), 422).Cause, ending)
	}
}

func TestCreditIsTheRatioAndExpires(t *testing.T) {
	onCredit := func(idle time.Duration) (n int) {
		g := newRig()
		for range 100 {
			g.serve(get("/"), 200)
		}
		g.Step(idle)
		g.classify(marked()) // which spends nothing
		for !g.serve(marked(), 200).NeedsFloor() {
			n++
		}
		return n
	}
	assert.Equal(t, 8, onCredit(0))
	assert.Equal(t, 8, onCredit(5*time.Minute))
	assert.Zero(t, onCredit(10*time.Minute))
}

func TestRetriesThatOverdrawTheCreditRepayIt(t *testing.T) {
	g := newRig()
	earnOne := func() {
		for range 13 {
			g.serve(get("/"), 200)
		}
	}
	earnOne()
	together := []*retrybudget.Attempt{g.classify(marked()), g.classify(marked())}
	for _, a := range together {
		require.False(t, a.NeedsFloor())
		g.Admitted(a)
	}
	earnOne()
	assert.True(t, g.classify(marked()).NeedsFloor())
	earnOne()
	assert.False(t, g.classify(marked()).NeedsFloor())
}

func TestWaitingExcusesOneMarkedRetry(t *testing.T) {
	g := newRig()
	g.serve(get("/broken"), 400)
	g.Refused(g.classify(get("/")), 3*time.Second)
	g.Step(2 * time.Second)
	assert.Equal(t, retrybudget.CauseDeclared, g.serve(marked(), 200).Cause)
	g.Step(time.Second)
	assert.Equal(t, retrybudget.CauseRepeat, g.serve(get("/broken", "Retry-Attempt", "1"), 400).Cause)
	assert.Empty(t, g.serve(marked(), 200).Cause)
	assert.Equal(t, retrybudget.CauseDeclared, g.serve(marked(), 200).Cause)
}

func TestFloodForgetsNoLoopAndTakesNoMemory(t *testing.T) {
	g := &rig{Tracker: retrybudget.New(retrybudget.Config{MaxCallers: 1024})}
	flood := func(from int) uint64 {
		for i := range 50_000 {
			g.caller = fmt.Sprint(from + i)
			g.serve(get("/x"), 400)
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	before := flood(0)
	g.Step(time.Millisecond) // or the loop's first failure is worth no more than the flood's
	g.caller = "looper"
	for i := range retrybudget.RunLength {
		g.serve(get(fmt.Sprint("/items/", i)), 400)
	}
	assert.Less(t, flood(50_000), before+100_000)
	g.caller = "looper"
	assert.Equal(t, retrybudget.CauseLoop, g.serve(get("/items/new1"), 400).Cause)
}

func TestEndpoint(t *testing.T) {
	for path, want := range map[string]string{
		"":                     "/",
		"/v1/chat/completions": "/v1/chat/completions",
		"/v1beta1//items/42/":  "/v1beta1/items/{id}",
		"/videos/v123":         "/videos/{id}",
		"/users/a@b.example":   "/users/{id}",
		"/o/3f2b8c1e-aaaa-bbbb-cccc-000000000000/lines": "/o/{id}/lines",
		"/x/\xff<b>":                "/x/{id}",
		strings.Repeat("/abc", 999): strings.Repeat("/abc", 32),
	} {
		assert.Equal(t, "GET "+want, retrybudget.Endpoint(get(path)))
	}
}

func TestAWaitStaysTrueWhenTheClockStepsBack(t *testing.T) {
	g := newRig()
	g.serve(get("/"), 503)
	g.Step(-time.Hour)
	refused := g.classify(get("/"))
	g.Refused(refused, 0)
	early := refused.Early
	require.Equal(t, 5*time.Second, early)
	g.Step(early)
	assert.Empty(t, g.serve(get("/"), 200).Cause)
}
