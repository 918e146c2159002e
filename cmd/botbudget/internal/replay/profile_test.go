package replay

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/accesslog"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/configfile"
)

func TestWebsiteOnRealLogs(t *testing.T) {
	website, err := configfile.Profile("website")
	require.NoError(t, err)
	refused := func(name string, policy middleware.Config) int64 {
		f, err := os.Open(testenv.Data(t, "logs/"+name))
		require.NoError(t, err)
		defer f.Close()
		report, err := Run(t.Context(), Config{Policy: policy, Window: 5 * time.Minute}, []accesslog.Source{{Name: name, Reader: f}})
		require.NoError(t, err)
		t.Logf("%s: %d of %d refused: %+v", name, report.Refused, report.Requests, report.Limits)
		return report.Refused
	}
	assert.Zero(t, refused("blog-2015.log", middleware.Config{}))
	assert.Zero(t, refused("blog-2015.log", website))
	assert.Greater(t, refused("site-2025.log", website), refused("site-2025.log", middleware.Config{}))
}
