package redisstore

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/redis/rueidis"

	"github.com/botbudget/botbudget/internal/shard"
	"github.com/botbudget/botbudget/limiter"
)

const clusterSlots = 16384

// A topology says which shard of a Cluster serves each slot. It serves only to
// track health: the client does the routing. Shards are numbered in the order of
// their first slots, so a failover changes no number.
type topology struct {
	shards shard.Set
	bySlot [clusterSlots]uint8
}

// readTopology keeps what was known before if the Cluster does not answer.
func (s *Store) readTopology(ctx context.Context, client rueidis.Client) {
	if client.Mode() != rueidis.ClientModeCluster {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, connTimeout)
	defer cancel()
	rows, err := client.Do(ctx, client.B().ClusterSlots().Build()).ToArray()
	if err != nil {
		return
	}
	type span struct {
		first, last int64
		primary     string
	}
	var spans []span
	for _, row := range rows {
		// A row of another shape leaves its slots with the first shard.
		if fields, _ := row.ToArray(); len(fields) >= 3 {
			first, _ := fields[0].AsInt64()
			last, _ := fields[1].AsInt64()
			if node, _ := fields[2].ToArray(); len(node) >= 3 {
				id, _ := node[2].ToString()
				spans = append(spans, span{max(first, 0), min(last, clusterSlots-1), id})
			}
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	t := &topology{shards: shard.Only}
	numbers := map[string]int{}
	for _, sp := range spans {
		n, seen := numbers[sp.primary]
		if !seen {
			n = len(numbers)
			numbers[sp.primary] = n
		}
		t.shards |= shard.Numbered(n)
		for slot := sp.first; slot <= sp.last; slot++ {
			t.bySlot[slot] = uint8(n % shard.Max) //nolint:gosec // Max fits.
		}
	}
	s.topology.Store(t)
}

// shardMap is a Store's [shard.Map].
type shardMap struct{ store *Store }

func (m shardMap) Known() shard.Set {
	if l := m.store.link.Load(); l == nil || l.client == nil {
		return 0
	}
	if t := m.store.topology.Load(); t != nil {
		return t.shards
	}
	return shard.Only
}

func (m shardMap) Holding(buckets []limiter.Bucket) shard.Set {
	l := m.store.link.Load()
	t := m.store.topology.Load()
	if t == nil || l == nil || l.client == nil {
		return shard.Only
	}
	var set shard.Set
	for _, owner := range ownersOf(buckets) {
		// Building a command is how rueidis gives a key's slot.
		command := l.client.B().Get().Key(m.store.key(owner)).Build()
		set |= shard.Numbered(int(t.bySlot[command.Slot()]))
	}
	return cmp.Or(set, shard.Only)
}

// keysApart reports whether each key needs a run of the script to itself.
func (s *Store) keysApart(client rueidis.Client) bool {
	return s.hiddenSlots.Load() || client.Mode() == rueidis.ClientModeCluster && !hasHashTag(s.prefix)
}

// hasHashTag reports whether all keys that begin with prefix share a slot.
func hasHashTag(prefix string) bool {
	_, rest, _ := strings.Cut(prefix, "{")
	return strings.IndexByte(rest, '}') > 0
}

// crossedSlots reports whether the server declined to start the script because
// its keys are in different slots. Proxies put words before the code.
func crossedSlots(err error) bool {
	refusal, ok := rueidis.IsRedisErr(err)
	return ok && strings.Contains(refusal.Error(), "CROSSSLOT")
}
