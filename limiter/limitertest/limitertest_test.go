package limitertest_test

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/limiter/limitertest"
)

// faulty is a memory store that misreads each bucket.
type faulty struct {
	limiter.Store
	misread func(*limiter.Bucket)
}

func (f faulty) Take(ctx context.Context, req limiter.Request) (limiter.Result, error) {
	req.Buckets = slices.Clone(req.Buckets)
	for i := range req.Buckets {
		f.misread(&req.Buckets[i])
	}
	return f.Store.Take(ctx, req)
}

// The suite runs in a child process, where it may fail.
func TestRunNamesTheBrokenRule(t *testing.T) {
	const child = "LIMITERTEST_FAULT"
	for rule, misread := range map[string]func(*limiter.Bucket){
		"a block starts at a refusal":          func(b *limiter.Bucket) { b.Block = 0 },
		"a debt refuses every cost":            func(b *limiter.Bucket) { b.Debt = false },
		"buckets that differ in Owner or Name": func(b *limiter.Bucket) { b.Owner, b.Name = b.Owner+":"+b.Name, "" },
		"a cost above the quota waits Never":   func(b *limiter.Bucket) { b.Cost = min(b.Cost, b.Quota) },
		"a refused cost fits after exactly":    func(b *limiter.Bucket) { b.Window += time.Microsecond },
	} {
		switch os.Getenv(child) {
		case rule:
			limitertest.Run(t, func(*testing.T) limiter.Store {
				return faulty{limiter.NewMemory(limiter.MemoryConfig{}), misread}
			})
		case "":
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			cmd.Env = append(os.Environ(), child+"="+rule)
			out, err := cmd.CombinedOutput()
			require.Error(t, err, rule)
			assert.Contains(t, string(out), "broken rule: "+rule)
		}
	}
}
