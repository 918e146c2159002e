package connectbudget_test

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/botbudget/botbudget/integration/connectbudget"
	"github.com/botbudget/botbudget/integration/internal/adaptertest"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/retrybudget"
)

type message = wrapperspb.StringValue

var protocols = map[string]connect.ClientOption{
	"connect":  connect.WithClientOptions(),
	"grpc":     connect.WithGRPC(),
	"grpc-web": connect.WithGRPCWeb(),
}

func coded(err error) error {
	switch {
	case errors.Is(err, adaptertest.ErrInvalid):
		return connect.NewError(connect.CodeInvalidArgument, err)
	case errors.Is(err, adaptertest.ErrNotFound):
		return connect.NewError(connect.CodeNotFound, err)
	}
	return err
}

func recovered(context.Context, connect.Spec, http.Header, any) error {
	return connect.NewError(connect.CodeInternal, errors.New("panic"))
}

func handlerOptions(m *middleware.Middleware) connect.HandlerOption {
	options := connect.WithHandlerOptions(
		connect.WithRecover(recovered),
		connect.WithInterceptors(connectbudget.Interceptor(m)),
	)
	return options
}

func unaryHandler(m *middleware.Middleware, h adaptertest.Handler) http.Handler {
	return connect.NewUnaryHandler(adaptertest.Path, func(ctx context.Context, req *connect.Request[message]) (*connect.Response[message], error) {
		if err := h(ctx, req.Header()); err != nil {
			return nil, coded(err)
		}
		return connect.NewResponse(req.Msg), nil
	}, handlerOptions(m), connect.WithIdempotency(connect.IdempotencyNoSideEffects))
}

// streamHandler sends a message before it runs h, so that h fails in mid-stream.
func streamHandler(m *middleware.Middleware, h adaptertest.Handler) http.Handler {
	return connect.NewServerStreamHandler(adaptertest.Path, func(ctx context.Context, req *connect.Request[message], s *connect.ServerStream[message]) error {
		if err := s.Send(req.Msg); err != nil {
			return err
		}
		return coded(h(ctx, req.Header()))
	}, handlerOptions(m))
}

func serve(t *testing.T, h http.Handler, options ...connect.ClientOption) *connect.Client[message, message] {
	server := httptest.NewUnstartedServer(h)
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	return connect.NewClient[message, message](server.Client(), server.URL+adaptertest.Path, options...)
}

func request(text string, header http.Header) *connect.Request[message] {
	req := connect.NewRequest(wrapperspb.String(text))
	maps.Copy(req.Header(), header)
	return req
}

func failure(t *testing.T, err error) adaptertest.Reply {
	var e *connect.Error
	require.ErrorAs(t, err, &e)
	r := adaptertest.Reply{Fields: e.Meta()}
	if e.Code() == connect.CodeResourceExhausted {
		r.Refusal = e.Message()
		pushback := "-1"
		for _, detail := range e.Details() {
			info, err := detail.Value()
			require.NoError(t, err)
			r.Wait = info.(*errdetails.RetryInfo).GetRetryDelay().AsDuration()
			if r.Wait <= time.Minute {
				pushback = strconv.FormatInt(r.Wait.Milliseconds(), 10)
			}
		}
		assert.Equal(t, pushback, e.Meta().Get("Grpc-Retry-Pushback-Ms"))
	}
	return r
}

func TestUnary(t *testing.T) {
	for name, protocol := range protocols {
		t.Run(name, func(t *testing.T) {
			adaptertest.Run(t, func(t *testing.T, m *middleware.Middleware, h adaptertest.Handler) adaptertest.Call {
				client := serve(t, unaryHandler(m, h), protocol)
				return func(text string, header http.Header) adaptertest.Reply {
					resp, err := client.CallUnary(t.Context(), request(text, header))
					if err != nil {
						return failure(t, err)
					}
					assert.Equal(t, text, resp.Msg.GetValue())
					return adaptertest.Reply{OK: true, Fields: resp.Header()}
				}
			})
		})
	}
}

func TestStream(t *testing.T) {
	for name, protocol := range protocols {
		t.Run(name, func(t *testing.T) {
			adaptertest.Run(t, func(t *testing.T, m *middleware.Middleware, h adaptertest.Handler) adaptertest.Call {
				client := serve(t, streamHandler(m, h), protocol)
				return func(text string, header http.Header) adaptertest.Reply {
					s, err := client.CallServerStream(t.Context(), request(text, header))
					require.NoError(t, err)
					defer s.Close()
					for s.Receive() {
						assert.Equal(t, text, s.Msg().GetValue())
					}
					if s.Err() != nil {
						return failure(t, s.Err())
					}
					return adaptertest.Reply{OK: true, Fields: s.ResponseHeader()}
				}
			})
		})
	}
}

func TestGetIsToldApartByItsMessage(t *testing.T) {
	b := adaptertest.NewBudget(t, 10)
	broken := func(context.Context, http.Header) error { return errors.New("broken") }
	client := serve(t, unaryHandler(b.Middleware, broken), connect.WithHTTPGet(), connect.WithIdempotency(connect.IdempotencyNoSideEffects))
	var causes []retrybudget.Cause
	for _, text := range []string{"a", "b", "a"} {
		_, err := client.CallUnary(t.Context(), request(text, nil))
		require.Error(t, err)
		causes = append(causes, b.Decision().Retry)
	}
	assert.Equal(t, []retrybudget.Cause{"", "", retrybudget.CauseRepeat}, causes)
}

func TestHangingUpIsNoFailure(t *testing.T) {
	b := adaptertest.NewBudget(t, 10)
	client := serve(t, streamHandler(b.Middleware, func(ctx context.Context, _ http.Header) error {
		<-ctx.Done()
		return ctx.Err()
	}))
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	s, err := client.CallServerStream(ctx, request("a", nil))
	require.NoError(t, err)
	require.True(t, s.Receive())
	hangUp()
	_ = s.Close()
	assert.False(t, b.Decision().Failed)
}
