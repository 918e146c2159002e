// Package connectbudget holds the callers of Connect handlers to their budgets,
// in the Connect, gRPC and gRPC-Web protocols.
//
// Copy this file into your project, and pass these options to each generated New...Handler:
//
//	options := connect.WithHandlerOptions(
//		connect.WithRecover(recovered),
//		connect.WithInterceptors(connectbudget.Interceptor(m)),
//	)
//
// A call is a POST to /package.Service/Method, so a route can match and price it. A stream is one
// request, settled when it ends, and holds its slot until then, so exempt long ones. An error counts
// as the HTTP status of its code, so NOT_FOUND and UNAUTHENTICATED are no failures. Messages are not
// compared, so a call is a repeat only by its Idempotency-Key. A message that cannot be decoded,
// and a call to an unknown method, are not metered, so keep a limit on the size of messages.
package connectbudget

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/problem"
)

// Interceptor admits and settles each call and stream. It is for handlers only.
func Interceptor(m *middleware.Middleware) connect.Interceptor { return interceptor{m} }

type interceptor struct{ m *middleware.Middleware }

func (i interceptor) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, req connect.AnyRequest) (reply connect.AnyResponse, err error) {
		call, ok := connect.CallInfoForHandlerContext(ctx)
		if !ok || req.Spec().IsClient {
			return next(ctx, req)
		}
		err = i.serve(ctx, req.HTTPMethod(), call, func(ctx context.Context) error {
			reply, err = next(ctx, req)
			return err
		})
		return reply, err
	}
}

func (i interceptor) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		return i.serve(ctx, http.MethodPost, conn, func(ctx context.Context) error { return next(ctx, conn) })
	}
}

func (interceptor) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

// An rpc is what a unary call and a stream have in common.
type rpc interface {
	Spec() connect.Spec
	Peer() connect.Peer
	RequestHeader() http.Header
	ResponseHeader() http.Header
}

func (i interceptor) serve(ctx context.Context, method string, call rpc, next func(context.Context) error) error {
	header := call.RequestHeader()
	r := &http.Request{
		Method: method, URL: &url.URL{Path: call.Spec().Procedure, RawQuery: call.Peer().Query.Encode()},
		Host: header.Get("Host"), RemoteAddr: call.Peer().Addr, Header: header.Clone(), Body: http.NoBody,
	}
	if method == http.MethodPost {
		r.ContentLength = -1 // with no body, calls with different messages would be taken for repeats
	}
	a := i.m.Admit(r.WithContext(ctx))
	if a.Refused() {
		return refusal(ctx, a)
	}
	maps.Copy(call.ResponseHeader(), a.Header())
	answer := middleware.Answer{Status: http.StatusInternalServerError} // stands after a panic
	defer func() { a.Done(answer) }()

	r = a.Request() // its header has lost the internal token
	clear(header)
	maps.Copy(header, r.Header)
	err := next(r.Context())

	if err == nil || errors.Is(ctx.Err(), context.Canceled) {
		answer.Status = http.StatusOK // hanging up is how a caller ends a stream
	} else {
		// An error is a failure even if its code is zero.
		answer.Status = middleware.RPCStatus(uint32(cmp.Or(connect.CodeOf(err), connect.CodeUnknown)))
	}
	return err
}

func refusal(ctx context.Context, a *middleware.Admission) error {
	d, p := a.Decision(), a.Problem()
	code := connect.CodeResourceExhausted
	switch d.Reason {
	case middleware.ReasonLookupFailed:
		code = connect.CodeUnavailable
	case middleware.ReasonSignIn:
		code = connect.CodeUnauthenticated
	}
	e := connect.NewError(code, errors.New(p.Error.Message))
	if d.Wait > 0 {
		if detail, err := connect.NewErrorDetail(&errdetails.RetryInfo{RetryDelay: durationpb.New(d.Wait)}); err == nil {
			e.AddDetail(detail)
		}
	}
	maps.Copy(e.Meta(), a.Header())
	e.Meta().Set("Grpc-Retry-Pushback-Ms", pushback(ctx, p.AgentAction, d.Wait))
	return e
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
