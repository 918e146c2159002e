// Package grpcbudget holds the callers of a grpc-go server to their budgets.
//
// Copy this file into your project, and put your panic recovery before it:
//
//	server := grpc.NewServer(
//		grpc.ChainUnaryInterceptor(recoverUnary, grpcbudget.Unary(m)),
//		grpc.ChainStreamInterceptor(recoverStream, grpcbudget.Stream(m)),
//	)
//
// The RateLimit fields arrive in the trailer. A client whose retry policy lists RESOURCE_EXHAUSTED
// waits out the pushback.
//
// A call is a POST to /package.Service/Method, so a route can match and price it. A stream is one
// request, settled when it ends, and holds its slot until then, so exempt long ones. An error counts
// as the HTTP status of its code, so NOT_FOUND and UNAUTHENTICATED are no failures. Messages are not
// compared, so a call is a repeat only by its Idempotency-Key. A message that cannot be decoded,
// and a call to an unknown method, are not metered, so keep a limit on the size of messages.
package grpcbudget

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/problem"
)

// Unary admits and settles each unary call.
func Unary(m *middleware.Middleware) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (reply any, err error) {
		err = serve(ctx, m, info.FullMethod, func(ctx context.Context) error {
			reply, err = next(ctx, req)
			return err
		})
		return reply, err
	}
}

// Stream admits each stream when it opens, and settles it when it ends.
func Stream(m *middleware.Middleware) grpc.StreamServerInterceptor {
	return func(server any, s grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
		return serve(s.Context(), m, info.FullMethod, func(ctx context.Context) error {
			return next(server, stream{s, ctx})
		})
	}
}

type stream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s stream) Context() context.Context { return s.ctx }

func serve(ctx context.Context, m *middleware.Middleware, method string, next func(context.Context) error) error {
	a := m.Admit(request(ctx, method))
	// The fields go in the trailer, since a client never retries once it has a header.
	_ = grpc.SetTrailer(ctx, toMetadata(a.Header()))
	if a.Refused() {
		return refusal(ctx, a)
	}
	answer := middleware.Answer{Status: http.StatusInternalServerError} // stands after a panic
	defer func() { a.Done(answer) }()

	r := a.Request() // its header has lost the internal token
	err := next(metadata.NewIncomingContext(r.Context(), toMetadata(r.Header)))

	if errors.Is(ctx.Err(), context.Canceled) {
		answer.Status = http.StatusOK // hanging up is how a caller ends a stream
	} else {
		answer.Status = middleware.RPCStatus(uint32(status.Code(err)))
	}
	return err
}

// request describes a call as the POST that carried it. Its length is unknown:
// with none, calls with different messages would be taken for repeats.
func request(ctx context.Context, method string) *http.Request {
	r := &http.Request{Method: http.MethodPost, URL: &url.URL{Path: method}, Header: http.Header{}, Body: http.NoBody, ContentLength: -1}
	md, _ := metadata.FromIncomingContext(ctx)
	for name, values := range md {
		r.Header[http.CanonicalHeaderKey(name)] = values
	}
	r.Host = r.Header.Get(":authority")
	if p, ok := peer.FromContext(ctx); ok {
		r.RemoteAddr = p.Addr.String()
		if info, ok := p.AuthInfo.(credentials.TLSInfo); ok {
			r.TLS = &info.State
		}
	}
	return r.WithContext(ctx)
}

func refusal(ctx context.Context, a *middleware.Admission) error {
	d, p := a.Decision(), a.Problem()
	code := codes.ResourceExhausted
	switch d.Reason {
	case middleware.ReasonLookupFailed:
		code = codes.Unavailable
	case middleware.ReasonSignIn:
		code = codes.Unauthenticated
	}
	s := status.New(code, p.Error.Message)
	if d.Wait > 0 {
		if detailed, err := s.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(d.Wait)}); err == nil {
			s = detailed
		}
	}
	_ = grpc.SetTrailer(ctx, metadata.Pairs("grpc-retry-pushback-ms", pushback(ctx, p.AgentAction, d.Wait)))
	return s.Err()
}

// pushback returns how many milliseconds a client is to sleep before it retries, or -1 for
// no retry. One that sleeps through its deadline reports that, and loses the words.
func pushback(ctx context.Context, action problem.Action, wait time.Duration) string {
	deadline, hasDeadline := ctx.Deadline()
	if action != problem.ActionWait || hasDeadline && time.Until(deadline) <= wait {
		return "-1"
	}
	return strconv.FormatInt((wait + time.Millisecond - 1).Milliseconds(), 10)
}

func toMetadata(h http.Header) metadata.MD {
	md := metadata.MD{}
	for name, values := range h {
		md.Append(name, values...)
	}
	return md
}
