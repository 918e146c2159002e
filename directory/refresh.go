package directory

import (
	"fmt"
	"math"
	"time"

	"github.com/botbudget/botbudget/internal/clientaddr"
	"github.com/botbudget/botbudget/internal/fetch"
	"github.com/botbudget/botbudget/signature"
)

const accept = MediaType + ", application/jwk-set+json;q=0.9, application/json;q=0.8, */*;q=0.1"

// start begins a fetch of e, or says what forbids it. The caller holds c.mu.
func (c *Cache) start(e *entry, req signature.KeyRequest) error {
	if c.ctx.Err() != nil {
		return errClosed
	}
	p := e.pool
	if p == c.newcomers {
		if err := c.admit(e, req); err != nil {
			c.throttled.Add(1)
			return err
		}
	}
	e.Begin(req.Now)
	e.touch(req.Now)
	etag := e.ETag
	c.fetches.Add(1)
	c.running.Go(func() {
		if p == c.settled {
			// These queue, one goroutine per member at most, so each gets its turn.
			p.inFlight <- struct{}{}
		}
		resp, err := c.client.Get(c.ctx, fetch.Request{URL: e.url, Accept: accept, ETag: etag})
		var set Set
		if err == nil && !resp.NotModified {
			set, err = Parse(resp.Body)
		}
		if p != c.listed {
			<-p.inFlight
		}
		c.finish(e, resp, set, err, req.Now)
		c.report(p, e.url, set, err, req.Now)
	})
	return nil
}

// admit takes a place in the cache and among the fetches for a newcomer.
func (c *Cache) admit(e *entry, req signature.KeyRequest) error {
	p := c.newcomers
	if len(p.inFlight) == cap(p.inFlight) {
		return errBusy
	}
	if !c.allowances.Take(clientaddr.Metered(req.Addr).Addr(), req.Now) {
		return errAllowance
	}
	if !c.makeRoom(p, e, math.MaxInt64) {
		return errBusy
	}
	c.place(e, p)
	p.inFlight <- struct{}{} // never blocks: this pool's senders all hold c.mu
	return nil
}

// finish records the outcome of the fetch that began at the given time.
func (c *Cache) finish(e *entry, resp fetch.Response, set Set, err error, began time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.End()

	switch {
	case c.ctx.Err() != nil:
		return
	case err != nil:
		c.failures.Add(1)
		// Only a clipped text is kept, since the remote host chose much of it.
		e.Fail(err, fmt.Errorf("fetching the directory: %.300s", err.Error()))
		return
	case resp.NotModified && !e.Loaded:
		return // the keys that it confirms expired meanwhile
	case !resp.NotModified:
		e.set, e.unknownKey = Set{Keys: set.Keys}, set.unknownKey()
	}
	e.Succeed(resp)

	switch cutoff := began.Add(-inUseFor).Unix(); {
	case e.pool == c.listed:
	case (e.pool == c.settled || c.settled.othersOnHost(e, cutoff) < maxSettledPerHost) && c.makeRoom(c.settled, e, cutoff):
		c.place(e, c.settled)
	default:
		// This cannot fail: the pool has room for all that can be in flight.
		c.makeRoom(c.newcomers, e, math.MaxInt64)
		c.place(e, c.newcomers)
	}
}

func (c *Cache) report(p *pool, url string, set Set, err error, now time.Time) {
	switch {
	case c.ctx.Err() != nil:
	case err != nil && p.logPace.AllowN(now, 1):
		c.logger.Warn("key directory fetch failed", "url", url, "error", fmt.Sprintf("%.300s", err.Error()))
	case len(set.Skipped) > 0 && p.logPace.AllowN(now, 1):
		c.logger.Warn("key directory has unusable keys", "url", url,
			"skipped", len(set.Skipped), "error", fmt.Sprintf("%.300s", set.Skipped[0].Error()))
	}
}
