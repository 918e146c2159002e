package rpc_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// echo returns each message as it comes, until the caller's side ends or says "bye".
func echo(s grpc.ServerStream) error {
	s.SetTrailer(metadata.Pairs("receipt-bin", "\x00\xff"))
	for {
		m := new(message)
		if err := s.RecvMsg(m); errors.Is(err, io.EOF) {
			return s.SendMsg(wrapperspb.String("done"))
		} else if err != nil || m.GetValue() == "bye" {
			return err
		}
		if err := s.SendMsg(m); err != nil {
			return err
		}
	}
}

// converse opens a stream to echo, and has two messages answered in turn.
func converse(ctx context.Context, t *testing.T, addr string) grpc.ClientStream {
	s, err := dialGRPC(t, addr).NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, service+"Talk")
	require.NoError(t, err)
	for _, text := range []string{"hello", strings.Repeat("long", 500_000)} {
		m := new(message)
		require.NoError(t, s.SendMsg(wrapperspb.String(text)))
		require.NoError(t, s.RecvMsg(m))
		require.True(t, text == m.GetValue())
	}
	return s
}

func TestEitherSideEndsAStream(t *testing.T) {
	behindEach(t, func(t *testing.T, protect front) {
		addr := protect(t, ample, grpcServer(echo))
		s, last := converse(t.Context(), t, addr), new(message)
		require.NoError(t, s.CloseSend())
		require.NoError(t, s.RecvMsg(last))
		assert.Equal(t, "done", last.GetValue())
		require.ErrorIs(t, s.RecvMsg(last), io.EOF)
		assert.Equal(t, []string{"\x00\xff"}, s.Trailer()["receipt-bin"])

		s = converse(t.Context(), t, addr)
		require.NoError(t, s.SendMsg(wrapperspb.String("bye")))
		require.ErrorIs(t, s.RecvMsg(last), io.EOF)
	})
}

func TestDeadlineAndCancellationReachTheServer(t *testing.T) {
	behindEach(t, func(t *testing.T, protect front) {
		contexts := make(chan context.Context, 1)
		addr := protect(t, ample, grpcServer(func(s grpc.ServerStream) error {
			contexts <- s.Context()
			return echo(s)
		}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		converse(ctx, t, addr)
		served := <-contexts
		deadline, _ := served.Deadline()
		assert.WithinDuration(t, time.Now().Add(time.Hour), deadline, time.Minute)
		require.NoError(t, served.Err())
		cancel()
		<-served.Done()
	})
}

// A client retries only an answer of trailers only, so each call takes two attempts.
func TestProxyKeepsTrailersOnly(t *testing.T) {
	var attempts atomic.Int64
	conn := dialGRPC(t, proxied(t, ample, grpcServer(func(s grpc.ServerStream) error {
		if attempts.Add(1)%2 == 1 {
			return status.Error(codes.Unavailable, "try again")
		}
		// grpc-go fails a retry with io.EOF if its answer ends before its request is sent.
		if err := s.RecvMsg(new(message)); err != nil {
			return err
		}
		return s.SendMsg(wrapperspb.String("found"))
	})), retrying)
	for range 5 {
		require.NoError(t, conn.Invoke(t.Context(), service+"Find", new(message), new(message)))
	}
	assert.EqualValues(t, 10, attempts.Load())
}

func TestLostUpstreamIsUnavailable(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpcServer(echo)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	addr := runProxy(t, ample, "http://"+listener.Addr().String())
	s := converse(t.Context(), t, addr)
	server.Stop()
	assert.Equal(t, codes.Unavailable, status.Code(s.RecvMsg(new(message))))
	for name, c := range clients {
		assert.Equal(t, codes.Unavailable, c.dial(t, addr)("Find", name).code, name)
	}
}

func TestProxyCarriesAConnectConversationOverH2C(t *testing.T) {
	var server http.Handler = connect.NewBidiStreamHandler(service+"Talk", func(_ context.Context, s *connect.BidiStream[message, message]) error {
		m, err := s.Receive()
		if err != nil {
			return err
		}
		return s.Send(m)
	})
	addr := runProxy(t, ample, "h2c://"+listen(t, server))
	s := connect.NewClient[message, message](httpClient(t, true), "http://"+addr+service+"Talk").CallBidiStream(t.Context())
	require.NoError(t, s.Send(wrapperspb.String("hello")))
	m, err := s.Receive()
	require.NoError(t, err)
	assert.Equal(t, "hello", m.GetValue())
	_, err = s.Receive()
	require.ErrorIs(t, err, io.EOF)
	assert.NoError(t, errors.Join(s.CloseRequest(), s.CloseResponse()))
}
