package limitertest

import (
	"errors"
	"maps"
	"strconv"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

func blockListRules() []rule {
	return []rule{
		{"BlockList", "an owner is listed with the time left, until its block is replaced, lifted or over", blockList},
		{"BlockListVersion", "each change gives the list a new version, and a known version is not read again", blockListVersion},
		{"BlockListFull", "the list holds MaxBlocks owners, not counting blocks that are over", blockListFull},
		{"BlockNames", "a blocked owner's name is known, and no other", blockNames},
	}
}

func (c *trial) setBlock(owner string, d time.Duration) error {
	return optional[limiter.BlockList](c).SetBlock(c.t.Context(), c.now, c.owner+owner, d)
}

func (c *trial) blocks(owner string, d time.Duration) {
	c.t.Helper()
	if err := c.setBlock(owner, d); err != nil {
		c.failf("SetBlock(%q, %v) failed: %v", owner, d, err)
	}
}

func (c *trial) list(known string) limiter.Blocks {
	c.t.Helper()
	list, err := optional[limiter.BlockList](c).Blocks(c.t.Context(), c.now, known)
	if err != nil || list.Version == "" {
		c.failf("Blocks gave the version %q and the error %v", list.Version, err)
	}
	return list
}

func (c *trial) listed(owner string, want time.Duration) {
	c.t.Helper()
	if got, found := c.list("").Left[limiter.BlockIDOf(c.owner+owner)]; got != want || found != (want > 0) {
		c.failf("%q has %v left (listed: %t), want %v", owner, got, found, want)
	}
}

func blockList(c *trial) {
	c.blocks("", limiter.MaxWindow)
	c.blocks("brief", time.Minute)
	c.admits(c.bucket("minute", 1, time.Minute))
	c.step(time.Minute - tick)
	c.listed("brief", tick)
	c.step(tick)
	c.listed("brief", 0)
	for _, d := range []time.Duration{-tick, limiter.MaxWindow + tick} {
		if c.setBlock("", d) == nil {
			c.failf("no error for a block of %v", d)
		}
	}
	c.listed("", limiter.MaxWindow-time.Minute)
	for _, d := range []time.Duration{time.Second, time.Hour, 0, 0} {
		c.blocks("", d)
		c.listed("", d)
	}
}

func blockListVersion(c *trial) {
	known := c.list("").Version
	for _, d := range []time.Duration{time.Hour, time.Minute, 0} {
		c.blocks("", d)
		list := c.list(known)
		if list.Version == known || list.Left[limiter.BlockIDOf(c.owner)] != d {
			c.failf("after a block of %v the list is %+v, and its version was %q", d, list, known)
		}
		known = list.Version
		if again := c.list(known); d > 0 && (again.Version != known || len(again.Left) > 0) {
			c.failf("an unchanged list of version %q was read as %+v", known, again)
		}
	}
}

func blockListFull(c *trial) {
	room := limiter.MaxBlocks - len(c.list("").Left)
	for i := range room {
		c.blocks(strconv.Itoa(i), time.Millisecond)
	}
	if err := c.setBlock("extra", time.Millisecond); !errors.Is(err, limiter.ErrTooManyBlocks) {
		c.failf("one block too many gave the error %v", err)
	}
	c.listed("extra", 0)
	c.blocks("0", time.Second)
	c.step(time.Millisecond)
	c.blocks("extra", time.Second)
	c.listed("0", time.Second-time.Millisecond)
	c.blocks("0", 0)
	c.blocks("extra", 0)
}

func blockNames(c *trial) {
	namer := optional[limiter.BlockNamer](c)
	c.blocks("named", time.Hour)
	blocked, other := limiter.BlockIDOf(c.owner+"named"), limiter.BlockIDOf(c.owner+"other")
	names, err := namer.BlockNames(c.t.Context(), []limiter.BlockID{other, blocked})
	if err != nil || !maps.Equal(names, map[limiter.BlockID]string{blocked: c.owner + "named"}) {
		c.failf("BlockNames gave %q and the error %v", names, err)
	}
	c.blocks("named", 0)
}
