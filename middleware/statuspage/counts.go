package statuspage

import "github.com/botbudget/botbudget/middleware"

// counts are the exact totals of some decisions.
type counts struct {
	Requests    int64 `json:"requests"`
	Refused     int64 `json:"refused"`
	WouldRefuse int64 `json:"would_refuse"`
	Cost        int64 `json:"cost"`
	CacheHits   int64 `json:"cache_hits"`
	CacheMisses int64 `json:"cache_misses"`
	KnownGood   int64 `json:"known_good"`
}

func countsOf(d *middleware.Decision) counts {
	refused := d.Outcome == middleware.OutcomeRefused
	return counts{
		Requests:    1,
		Refused:     one(refused),
		WouldRefuse: one(d.Outcome == middleware.OutcomeWouldRefuse),
		Cost:        d.Cost,
		CacheHits:   one(!refused && d.Cache == middleware.CacheHit),
		CacheMisses: one(!refused && d.Cache == middleware.CacheMiss),
		KnownGood:   one(d.KnownGood),
	}
}

func (c *counts) add(o counts) {
	c.Requests += o.Requests
	c.Refused += o.Refused
	c.WouldRefuse += o.WouldRefuse
	c.Cost += o.Cost
	c.CacheHits += o.CacheHits
	c.CacheMisses += o.CacheMisses
	c.KnownGood += o.KnownGood
}

// figures are counts with their rates, which are nil where there is no data.
type figures struct {
	counts
	CacheHitRate  *float64 `json:"cache_hit_rate"`
	OriginPer1000 *float64 `json:"origin_requests_per_1000"`
}

func (c counts) figures() figures {
	return figures{
		counts:        c,
		CacheHitRate:  ratio(c.CacheHits, c.CacheHits+c.CacheMisses),
		OriginPer1000: ratio(1000*(c.Requests-c.Refused-c.CacheHits), c.Requests),
	}
}

func ratio(part, whole int64) *float64 {
	if whole == 0 {
		return nil
	}
	return new(float64(part) / float64(whole))
}

func one(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}
