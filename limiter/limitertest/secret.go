package limitertest

import (
	"bytes"
	"sync"

	"github.com/botbudget/botbudget/limiter"
)

func secretRules() []rule {
	return []rule{
		{"Secret", "of all the secrets offered under one name, everyone gets the same one", func(c *trial) {
			store := optional[limiter.SecretStore](c)
			var kept [8][]byte
			var errs [len(kept)]error
			var all sync.WaitGroup
			for i := range kept {
				all.Go(func() { kept[i], errs[i] = store.Secret(c.t.Context(), c.owner, []byte{0, 0xff, byte(i)}) })
			}
			all.Wait()
			for i := range kept {
				if errs[i] != nil || len(kept[i]) != 3 || !bytes.Equal(kept[i], kept[0]) {
					c.failf("one caller got %x, and another %x with the error %v", kept[0], kept[i], errs[i])
				}
			}
			if other, err := store.Secret(c.t.Context(), c.owner+":other", []byte("new")); string(other) != "new" {
				c.failf("another name gave %x, with the error %v", other, err)
			}
		}},
	}
}
