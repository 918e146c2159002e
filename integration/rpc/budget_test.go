package rpc_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// withEachClient gives the test a new shop and budget for each client and front.
func withEachClient(t *testing.T, limit string, test func(*testing.T, *shop, caller)) {
	behindEach(t, func(t *testing.T, protect front) {
		for name, c := range clients {
			t.Run(name, func(t *testing.T) {
				s := new(shop)
				test(t, s, c.dial(t, protect(t, limit, c.server(s))))
			})
		}
	})
}

func TestRefusalHasTheWordsAndTheWait(t *testing.T) {
	withEachClient(t, "{name: hour, quota: 1, window: 1h}", func(t *testing.T, s *shop, call caller) {
		require.Equal(t, codes.OK, call("Find", "a").code)
		refused := call("Find", "b")
		require.Equal(t, codes.ResourceExhausted, refused.code, refused.words)
		assert.Contains(t, refused.words, "used up the hour limit")
		assert.InDelta(t, time.Hour, refused.wait, float64(time.Minute))
		if strings.Contains(t.Name(), "grpc") {
			assert.Equal(t, "-1", refused.pushback)
		}
		assert.EqualValues(t, 1, s.served.Load())
	})
}

// retrying would use up its attempts within milliseconds if left to its backoff.
var retrying = grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {
	"maxAttempts": 2, "initialBackoff": "0.001s", "maxBackoff": "0.001s", "backoffMultiplier": 1,
	"retryableStatusCodes": ["RESOURCE_EXHAUSTED", "UNAVAILABLE"]}}]}`)

func TestRetryPolicyObeysThePushback(t *testing.T) {
	behindEach(t, func(t *testing.T, protect front) {
		s := new(shop)
		conn := dialGRPC(t, protect(t, "{name: second, quota: 1, window: 1s}", grpcShop(false)(s)), retrying)
		for range 2 {
			require.Equal(t, codes.OK, status.Code(conn.Invoke(t.Context(), service+"Find", wrapperspb.String("a"), new(message))))
		}
		assert.EqualValues(t, 2, s.served.Load())
	})
}

func TestRetryPolicyDoesNotSleepThroughTheDeadline(t *testing.T) {
	behindEach(t, func(t *testing.T, protect front) {
		for _, window := range []string{"1d", "1m"} {
			conn := dialGRPC(t, protect(t, "{name: one, quota: 1, window: "+window+"}", grpcShop(false)(new(shop))), retrying)
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			t.Cleanup(cancel)
			for _, want := range []codes.Code{codes.OK, codes.ResourceExhausted} {
				require.Equal(t, want, status.Code(conn.Invoke(ctx, service+"Find", wrapperspb.String("a"), new(message))))
			}
		}
	})
}

func TestLoopOnAFailingMethodIsShed(t *testing.T) {
	for _, method := range []string{"Reject", "Crash"} {
		t.Run(method, func(t *testing.T) {
			withEachClient(t, ample, func(t *testing.T, s *shop, call caller) {
				for i := range calls {
					text := strconv.Itoa(i)
					if method == "Crash" {
						text = "same" // new messages are not blamed for a 5xx
					}
					o := call(method, text)
					require.Contains(t, []codes.Code{methods[method], codes.ResourceExhausted}, o.code, o.words)
				}
				t.Logf("served %d of %d", s.served.Load(), calls)
				assert.LessOrEqual(t, s.served.Load(), int64(mostServed))
				assert.Equal(t, codes.OK, call("Find", "a").code, "another method")
			})
		})
	}
}

func TestNewCallsInAnOutageAreNotShed(t *testing.T) {
	withEachClient(t, ample, func(t *testing.T, s *shop, call caller) {
		for i := range calls {
			require.Equal(t, codes.Internal, call("Crash", strconv.Itoa(i)).code)
		}
		assert.EqualValues(t, calls, s.served.Load())
	})
}

func TestSuccessesAreNotShed(t *testing.T) {
	withEachClient(t, ample, func(t *testing.T, s *shop, call caller) {
		for range calls {
			require.Equal(t, outcome{}, call("Find", `{"error":{"code":"internal"}} grpc-status: 13`))
		}
		assert.EqualValues(t, calls, s.served.Load())
	})
}

// Hanging up is how a caller ends a stream.
func TestAbandonedStreamsAreNotShed(t *testing.T) {
	behindEach(t, func(t *testing.T, protect front) {
		conn := dialGRPC(t, protect(t, ample, grpcServer(echo)))
		for i := range calls {
			ctx, cancel := context.WithCancel(t.Context())
			s, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, service+"Talk")
			require.NoError(t, err)
			_ = s.SendMsg(new(message)) // RecvMsg has the status
			require.NoError(t, s.RecvMsg(new(message)), "stream %d", i)
			cancel()
		}
	})
}
