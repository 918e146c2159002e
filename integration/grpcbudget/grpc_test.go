package grpcbudget_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/integration/grpcbudget"
	"github.com/botbudget/botbudget/integration/internal/adaptertest"
	"github.com/botbudget/botbudget/middleware"
)

type message = wrapperspb.StringValue

func toHeader(md metadata.MD) http.Header {
	h := http.Header{}
	for name, values := range md {
		h[http.CanonicalHeaderKey(name)] = values
	}
	return h
}

func run(ctx context.Context, h adaptertest.Handler) error {
	md, _ := metadata.FromIncomingContext(ctx)
	switch err := h(ctx, toHeader(md)); {
	case errors.Is(err, adaptertest.ErrInvalid):
		return status.Error(codes.InvalidArgument, err.Error())
	case errors.Is(err, adaptertest.ErrNotFound):
		return status.Error(codes.NotFound, err.Error())
	default:
		return err
	}
}

// unaryService and streamService are what protoc would generate for one method.
func unaryService(h adaptertest.Handler) *grpc.ServiceDesc {
	return &grpc.ServiceDesc{ServiceName: "test.Service", Methods: []grpc.MethodDesc{{
		MethodName: "Call",
		Handler: func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
			in := new(message)
			if err := decode(in); err != nil {
				return nil, err
			}
			return intercept(ctx, in, &grpc.UnaryServerInfo{FullMethod: adaptertest.Path}, func(ctx context.Context, in any) (any, error) {
				return in, run(ctx, h)
			})
		},
	}}}
}

// streamService sends a message before it runs h, so that h fails in mid-stream.
func streamService(h adaptertest.Handler) *grpc.ServiceDesc {
	return &grpc.ServiceDesc{ServiceName: "test.Service", Streams: []grpc.StreamDesc{{
		StreamName: "Call", ServerStreams: true,
		Handler: func(_ any, s grpc.ServerStream) error {
			in := new(message)
			if err := errors.Join(s.RecvMsg(in), s.SendMsg(in)); err != nil {
				return err
			}
			return run(s.Context(), h)
		},
	}}}
}

func recoverAsError(err *error) {
	if recover() != nil {
		*err = status.Error(codes.Internal, "panic")
	}
}

func recoverUnary(ctx context.Context, in any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (_ any, err error) {
	defer recoverAsError(&err)
	return next(ctx, in)
}

func recoverStream(server any, s grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) (err error) {
	defer recoverAsError(&err)
	return next(server, s)
}

func serve(t *testing.T, m *middleware.Middleware, service *grpc.ServiceDesc, options ...grpc.DialOption) *grpc.ClientConn {
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(recoverUnary, grpcbudget.Unary(m)),
		grpc.ChainStreamInterceptor(recoverStream, grpcbudget.Stream(m)),
	)
	server.RegisterService(service, nil)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.GracefulStop)

	conn, err := grpc.NewClient("passthrough:///"+listener.Addr().String(), append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func outgoing(ctx context.Context, header http.Header) context.Context {
	for name := range header {
		ctx = metadata.AppendToOutgoingContext(ctx, name, header.Get(name))
	}
	return ctx
}

func reply(t *testing.T, err error, trailer metadata.MD) adaptertest.Reply {
	r := adaptertest.Reply{OK: err == nil, Fields: toHeader(trailer)}
	if s := status.Convert(err); s.Code() == codes.ResourceExhausted {
		r.Refusal = s.Message()
		pushback := "-1"
		for _, detail := range s.Details() {
			r.Wait = detail.(*errdetails.RetryInfo).GetRetryDelay().AsDuration()
			if r.Wait <= time.Minute {
				pushback = strconv.FormatInt(r.Wait.Milliseconds(), 10)
			}
		}
		assert.Equal(t, []string{pushback}, trailer.Get("grpc-retry-pushback-ms"))
	}
	return r
}

func open(ctx context.Context, t *testing.T, conn *grpc.ClientConn, text string) grpc.ClientStream {
	s, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, adaptertest.Path)
	require.NoError(t, err)
	_ = s.SendMsg(wrapperspb.String(text)) // RecvMsg reports any error
	return s
}

func TestUnary(t *testing.T) {
	adaptertest.Run(t, func(t *testing.T, m *middleware.Middleware, h adaptertest.Handler) adaptertest.Call {
		conn := serve(t, m, unaryService(h))
		return func(text string, header http.Header) adaptertest.Reply {
			var trailer metadata.MD
			out := new(message)
			err := conn.Invoke(outgoing(t.Context(), header), adaptertest.Path, wrapperspb.String(text), out, grpc.Trailer(&trailer))
			if err == nil {
				assert.Equal(t, text, out.GetValue())
			}
			return reply(t, err, trailer)
		}
	})
}

func TestStream(t *testing.T) {
	adaptertest.Run(t, func(t *testing.T, m *middleware.Middleware, h adaptertest.Handler) adaptertest.Call {
		conn := serve(t, m, streamService(h))
		return func(text string, header http.Header) adaptertest.Reply {
			s := open(outgoing(t.Context(), header), t, conn, text)
			for {
				if err := s.RecvMsg(new(message)); errors.Is(err, io.EOF) {
					return reply(t, nil, s.Trailer())
				} else if err != nil {
					return reply(t, err, s.Trailer())
				}
			}
		}
	})
}

func TestHangingUpIsNoFailure(t *testing.T) {
	b := adaptertest.NewBudget(t, 10)
	conn := serve(t, b.Middleware, streamService(func(ctx context.Context, _ http.Header) error {
		<-ctx.Done()
		return ctx.Err()
	}))
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	require.NoError(t, open(ctx, t, conn, "a").RecvMsg(new(message)))
	hangUp()
	assert.False(t, b.Decision().Failed)
}

func retrying(code string) grpc.DialOption {
	return grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 2,
		"initialBackoff": "0.001s", "maxBackoff": "0.001s", "backoffMultiplier": 1, "retryableStatusCodes": ["` + code + `"]}}]}`)
}

func TestClientStillRetriesAFailure(t *testing.T) {
	b := adaptertest.NewBudget(t, 10)
	conn := serve(t, b.Middleware, unaryService(func(context.Context, http.Header) error {
		return status.Error(codes.Unavailable, "broken")
	}), retrying("UNAVAILABLE"))
	require.Error(t, conn.Invoke(t.Context(), adaptertest.Path, new(message), new(message)))
	assert.Empty(t, b.Decision().Retry)
	assert.EqualValues(t, "declared", b.Decision().Retry)
}

// oneEach allows one call in each window.
func oneEach(window time.Duration) func(*middleware.Config) {
	return func(cfg *middleware.Config) { cfg.Tiers[identity.TierAnonymous].Limits[0].Window = window }
}

func TestClientDoesNotSleepPastAMinuteOrItsDeadline(t *testing.T) {
	for window, deadline := range map[time.Duration]time.Duration{61 * time.Second: 2 * time.Minute, time.Minute: 30 * time.Second} {
		b := adaptertest.NewBudget(t, 1, oneEach(window))
		conn := serve(t, b.Middleware, unaryService(func(context.Context, http.Header) error { return nil }), retrying("RESOURCE_EXHAUSTED"))
		ctx, cancel := context.WithTimeout(t.Context(), deadline)
		t.Cleanup(cancel)
		require.NoError(t, conn.Invoke(ctx, adaptertest.Path, new(message), new(message)))
		b.Decision()

		refused := status.Convert(conn.Invoke(ctx, adaptertest.Path, new(message), new(message)))
		b.Decision() // a retry would leave another unread
		require.Equal(t, codes.ResourceExhausted, refused.Code())
		assert.Equal(t, window, refused.Details()[0].(*errdetails.RetryInfo).GetRetryDelay().AsDuration())
	}
}

func TestAFailedLookupIsUnavailable(t *testing.T) {
	b := adaptertest.NewBudget(t, 1, adaptertest.FailingAccounts)
	conn := serve(t, b.Middleware, unaryService(func(context.Context, http.Header) error { return nil }))
	for _, want := range []codes.Code{codes.OK, codes.Unavailable} {
		assert.Equal(t, want, status.Code(conn.Invoke(t.Context(), adaptertest.Path, new(message), new(message))))
		b.Decision()
	}
}

func TestClientObeysThePushback(t *testing.T) {
	b := adaptertest.NewBudget(t, 1, oneEach(time.Minute))
	conn := serve(t, b.Middleware, unaryService(func(context.Context, http.Header) error { return nil }), retrying("RESOURCE_EXHAUSTED"))
	require.NoError(t, conn.Invoke(t.Context(), adaptertest.Path, new(message), new(message)))
	b.Decision()

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- conn.Invoke(ctx, adaptertest.Path, new(message), new(message)) }()
	assert.Equal(t, middleware.OutcomeRefused, b.Decision().Outcome)
	// Left to its own backoff, the client would have used up its attempts long before this.
	time.AfterFunc(100*time.Millisecond, cancel)
	assert.Equal(t, codes.Canceled, status.Code(<-result))
}
