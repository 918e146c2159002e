package caddybudget_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"regexp"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/botbudget/botbudget/limiter/filestore"
)

const oneSlot = "capacity: {in_flight: 1}\n"

// open returns the body of a request that is left running.
func open(ctx context.Context, t *testing.T, target string) *bufio.Reader {
	t.Helper()
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+target, nil)
	require.NoError(t, err)
	res, err := client.Do(r)
	require.NoError(t, err)
	t.Cleanup(func() { _ = res.Body.Close() })
	return bufio.NewReader(res.Body)
}

// endless sends one event that costs 3, and then nothing.
func endless(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Botbudget-Cost", "3")
	_, _ = io.WriteString(w, "data: first\n\n")
	_ = http.NewResponseController(w).Flush()
	<-r.Context().Done()
}

func TestWebSocketsAndEventsFlowAndHoldNoSlot(t *testing.T) {
	s := newServer(t)
	s.write("policy.yaml", quota(100)+oneSlot)
	mux := http.NewServeMux()
	mux.Handle("/socket", websocket.Handler(func(c *websocket.Conn) { _, _ = io.Copy(c, c) }))
	mux.HandleFunc("/events", endless)
	s.start("http://$A {\nencode gzip\n" + logged + origin(t, mux.ServeHTTP) + "}")

	socket, err := websocket.Dial("ws://"+s.a+"/socket", "", "http://"+s.a)
	require.NoError(t, err)
	ctx, hangUp := context.WithCancel(t.Context())
	event, err := open(ctx, t, s.a+"/events").ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "data: first\n", event)
	assert.Equal(t, http.StatusNotFound, get(t, s.a+"/other").StatusCode)
	s.line("decisions", 1)

	var reply string
	require.NoError(t, websocket.Message.Send(socket, "hello"))
	require.NoError(t, websocket.Message.Receive(socket, &reply))
	assert.Equal(t, "hello", reply)
	require.NoError(t, socket.Close())
	assert.Subset(t, s.line("decisions", 2), map[string]any{"status": 101.0})
	hangUp()
	assert.Subset(t, s.line("decisions", 3), map[string]any{"status": 200.0, "cost": 3.0})
}

func TestGRPC(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	upstream := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(upstream, health.NewServer())
	go func() { _ = upstream.Serve(listener) }()
	t.Cleanup(upstream.Stop)

	s := newServer(t)
	s.write("policy.yaml", quota(3))
	s.options = "servers {\nprotocols h1 h2c\n}"
	s.start("http://$A {\n" + logged + "reverse_proxy h2c://" + listener.Addr().String() + "\n}")
	conn, err := grpc.NewClient("passthrough:///"+s.a, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	require.NoError(t, err)
	defer conn.Close()
	calls := grpc_health_v1.NewHealthClient(conn)
	check := func(service string) codes.Code {
		_, err := calls.Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: service})
		return status.Code(err)
	}

	assert.Equal(t, codes.OK, check(""))
	assert.Equal(t, codes.NotFound, check("unknown"))
	assert.Subset(t, s.line("decisions", 2), map[string]any{"status": 404.0})
	stream, err := calls.Watch(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	require.NoError(t, err)
	update, err := stream.Recv()
	require.NoError(t, err)
	assert.Equal(t, grpc_health_v1.HealthCheckResponse_SERVING, update.GetStatus())
	assert.Equal(t, codes.ResourceExhausted, check(""))
}

func TestASlotOutlastsItsCallerAndAReload(t *testing.T) {
	s := newServer(t)
	s.write("policy.yaml", quota(100)+oneSlot)
	ctx, hangUp := context.WithCancel(t.Context())
	finish := make(chan struct{})
	s.start("http://$A {\n" + logged + origin(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			<-finish
		}
	}) + "}")
	release := sync.OnceFunc(func() { close(finish) })
	defer release()

	slow, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.a+"/slow", nil)
	require.NoError(t, err)
	go func() { _, _ = client.Do(slow) }()
	held := regexp.MustCompile(`botbudget_slots_in_use\S+ 1`)
	require.Eventually(t, func() bool { return held.MatchString(get(t, s.admin+"/metrics").text) }, patience, poll)
	s.succeeds("reload", "--force")
	hangUp()

	assert.NotEqual(t, http.StatusOK, get(t, s.a+"/").StatusCode)
	assert.Regexp(t, held, get(t, s.admin+"/metrics").text)
	release()
	assert.Subset(t, s.line("decisions", 2), map[string]any{"path": "/slow"})
	assert.Equal(t, http.StatusOK, get(t, s.a+"/").StatusCode)
}

func TestAStreamThatStoppingCutsIsCharged(t *testing.T) {
	s := newServer(t)
	s.write("policy.yaml", monthly(4))
	s.options = "grace_period 10ms"
	sites := "http://$A {\nbotbudget policy.yaml\nrespond /plain ok\n" + origin(t, endless) + "}"
	s.start(sites)
	open(t.Context(), t, s.a+"/")
	s.stop()
	s.start(sites)
	assert.Equal(t, []int{200, 429}, statuses(t, 2, s.a+"/plain"))
}

func TestAStreamThatOutlastsItsPolicyIsCharged(t *testing.T) {
	s := newServer(t)
	s.write("policy.yaml", monthly(4))
	sites := "http://$A {\nbotbudget policy.yaml {\nstate kept.db\n}\nrespond /plain ok\n" + origin(t, endless) + "}"
	s.start(sites)
	ctx, hangUp := context.WithCancel(t.Context())
	open(ctx, t, s.a+"/")
	s.configure("http://$A {\nrespond ok\n}")
	s.succeeds("reload")

	hangUp()
	require.Eventually(t, func() bool {
		store, err := filestore.Open(s.dir + "/kept.db")
		return err == nil && store.Close() == nil
	}, patience, poll, "the state file is let go")
	s.configure(sites)
	s.succeeds("reload")
	assert.Equal(t, []int{200, 429}, statuses(t, 2, s.a+"/plain"))
}
