package withredis

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/botbudget/botbudget/internal/testenv/redistest"
	"github.com/botbudget/botbudget/limiter/redisstore"
	"github.com/botbudget/botbudget/middleware"
)

// crowd sends each requests from each of callers addresses, all at once.
func (p *replica) crowd(callers, each int) int {
	var served atomic.Int64
	var group sync.WaitGroup
	for i := range callers {
		group.Go(func() { served.Add(int64(admitted(each, fmt.Sprint("198.51.100.", i), p))) })
	}
	group.Wait()
	return int(served.Load())
}

func TestOneEndpointWithSlots(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--cluster-enabled", "yes")
	server.ServeAllSlots()
	server.Must("ACL", "SETUSER", "app", "on", ">secret", "~*", "+@all", "-cluster")
	url := "redis://app:secret@" + server.Addr
	for name, cfg := range map[string]middleware.Config{
		"batched": yearlyPolicy(5),
		"spread":  anonymousPolicy(yearly(middleware.PerCaller, 5), yearly(middleware.PerAll, 1000)),
	} {
		p := newReplica(t, url+"?prefix="+name, cfg)
		assert.Equal(t, 32*5, p.crowd(32, 10), name)
		assert.Zero(t, p.budget.Health().StoreFailures, name)
	}
	assert.Contains(t, server.Must("INFO", "errorstats"), "CROSSSLOT")
}

func TestHashTagKeepsKeysOnOneShard(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	cfg := anonymousPolicy(yearly(middleware.PerCaller, 5), yearly(middleware.PerAll, 100))
	p := newReplica(t, cluster.URL()+"?prefix={budgets}:", cfg)
	assert.Equal(t, 100, p.crowd(32, 10))
	var sizes []string
	for _, node := range cluster.Nodes {
		if size := node.Must("DBSIZE"); size != "0" {
			sizes = append(sizes, size)
		}
	}
	assert.Len(t, sizes, 1)

	for _, notATag := range []string{"{}{a}", "a{", "}a{"} {
		p := newReplica(t, cluster.URL()+"?prefix="+notATag, cfg)
		assert.Equal(t, 32, p.crowd(32, 1), notATag)
		assert.Zero(t, p.budget.Health().StoreFailures, notATag)
	}
}

func TestTLSClusterThatAnnouncesAddresses(t *testing.T) {
	t.Parallel()
	node := redistest.StartTLSAs(t, "localhost", "--cluster-enabled", "yes", "--tls-cluster", "yes", "--cluster-announce-ip", "127.0.0.1")
	node.ServeAllSlots()
	trusting := redisstore.Config{TLS: node.ClientConfig()}
	p := newReplicaWith(t, "rediss://"+strings.Replace(node.TLSAddr, "127.0.0.1", "localhost", 1), trusting, yearlyPolicy(3))
	assert.Equal(t, 3, admitted(5, alice, p))
	assert.Zero(t, p.budget.Health().StoreFailures, "%s", &p.log)

	p = newReplicaWith(t, "rediss://"+node.TLSAddr, trusting, yearlyPolicy(3))
	assert.True(t, p.get("/", alice).Degraded, "the certificate is for no host in the URL")
}
