package identify

import (
	"hash/crc32"
	"math/bits"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/internal/clientaddr"
)

const (
	// Evidence is gathered for roundSpan, and counts for as long again.
	roundSpan = 5 * time.Minute
	// probers is how many hosts may call from a private network, beside a proxy there.
	probers = 4
)

// A proxyWatch tells an untrusted proxy from a caller who only sends a proxy's header.
// Anyone can forge the header, but nobody can keep other callers from arriving without
// one. So a proxy is evident if it names several clients, and few addresses call for
// themselves. The zero value is ready to use.
type proxyWatch struct {
	// Private addresses are judged apart from public ones: a load balancer's probes
	// say nothing of a CDN.
	private, public evidence
}

// saw records a request from addr, which claims to pass it on for a client, or for "".
func (w *proxyWatch) saw(addr netip.Addr, claimed string, now time.Time) {
	nothingSuspected := w.private.latest.Load() == nil && w.public.latest.Load() == nil
	switch {
	case claimed == "" && nothingSuspected:
	case clientaddr.IsPublic(addr):
		w.public.add(addr, claimed, now)
	default:
		w.private.add(addr, claimed, now)
	}
}

// evident returns the address of a proxy that is evidently in front, or "".
func (w *proxyWatch) evident(now time.Time) string {
	if proxy := w.private.proxy(now, probers); proxy != "" {
		return proxy
	}
	return w.public.proxy(now, 0)
}

type evidence struct {
	// latest is nil unless a header came lately. Without one, a request takes no lock.
	latest atomic.Pointer[round]

	mu        sync.Mutex
	previous  *round
	forwarder netip.Addr // the last one
}

// A round holds three sets, each as one bit of 64 for a member.
type round struct {
	began                       time.Time
	clients, forwarders, direct atomic.Uint64
}

func (r *round) counts(now time.Time) bool { return r != nil && now.Sub(r.began) < 2*roundSpan }

func include(set *atomic.Uint64, hash uint32) {
	bit := uint64(1) << (hash % 64)
	if set.Load()&bit == 0 {
		set.Or(bit)
	}
}

func hashOf(addr netip.Addr) (hash uint32) {
	for _, b := range clientaddr.Metered(addr).Addr().As16() {
		hash = 31*hash + uint32(b)
	}
	return hash
}

func (e *evidence) add(addr netip.Addr, claimed string, now time.Time) {
	if claimed != "" {
		e.addForwarded(addr, claimed, now)
		return
	}
	r := e.latest.Load()
	if r.counts(now) {
		include(&r.direct, hashOf(addr))
	} else if r != nil {
		e.latest.CompareAndSwap(r, nil)
	}
}

func (e *evidence) addForwarded(addr netip.Addr, claimed string, now time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	r := e.latest.Load()
	if r == nil || now.Sub(r.began) >= roundSpan {
		e.previous, r = r, &round{began: now}
		e.latest.Store(r)
	}
	e.forwarder = addr
	include(&r.forwarders, hashOf(addr))
	include(&r.clients, crc32.ChecksumIEEE([]byte(claimed)))
}

// proxy names the last forwarder, unless as many addresses called for themselves as
// forwarded, not counting the spared.
func (e *evidence) proxy(now time.Time, spared int) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	var clients, forwarders, direct uint64
	for _, r := range []*round{e.previous, e.latest.Load()} {
		if r.counts(now) {
			clients |= r.clients.Load()
			forwarders |= r.forwarders.Load()
			direct |= r.direct.Load()
		}
	}
	severalClients := bits.OnesCount64(clients) > 1
	fewDirect := bits.OnesCount64(direct&^forwarders)-spared < bits.OnesCount64(forwarders)
	if severalClients && fewDirect {
		return clientaddr.Name(e.forwarder)
	}
	return ""
}
