package redisstore

import (
	"context"
	"strings"
	"time"

	"github.com/redis/rueidis"
)

// redialInterval separates the connections that leaveReplica drops.
const redialInterval = time.Second

// leaveReplica drops the connection if err says that its server is a replica.
// A failover behind one address demotes the old primary without closing its
// connections, and only a new one reaches the new primary. Sentinel and Cluster
// clients follow a failover by themselves.
func (s *Store) leaveReplica(client rueidis.Client, err error) {
	refusal, ok := rueidis.IsRedisErr(err)
	// Before Redis 7 the code is in the middle of a script's error.
	if !ok || !strings.Contains(refusal.Error(), "READONLY") {
		return
	}
	if client.Mode() == rueidis.ClientModeStandalone && s.redials.Allow() {
		// The server hangs up, and rueidis dials again for the next call.
		client.Do(context.Background(), client.B().Quit().Build())
	}
}
