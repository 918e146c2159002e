package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/accesslog"
)

// manyLogs writes logs that all cover the same two minutes.
func manyLogs(t *testing.T, n int) (paths []string) {
	t.Helper()
	dir := t.TempDir()
	for i := range n {
		paths = append(paths, filepath.Join(dir, fmt.Sprint(i, ".log")))
		log := strings.Repeat(accessLine, 3) + strings.Replace(accessLine, "09:00:00", "09:02:00", 1)
		require.NoError(t, os.WriteFile(paths[i], []byte(log), 0o600))
	}
	return paths
}

func TestManyLogsHoldFewDescriptors(t *testing.T) {
	var logs logFiles
	defer logs.close()
	require.NoError(t, logs.open(manyLogs(t, 3*maxOpenLogs), nil))
	assert.Len(t, logs.files, maxOpenLogs)

	reader := accesslog.NewReader(logs.sources, 0)
	var err error
	for err == nil {
		_, err = reader.Next()
	}
	require.ErrorIs(t, err, io.EOF)
	assert.EqualValues(t, 4*3*maxOpenLogs, reader.Stats().Entries)
	assert.Zero(t, reader.Stats().Late)
}

func TestALogThatIsRotatedWhileClosedIsReported(t *testing.T) {
	paths := manyLogs(t, maxOpenLogs+1)
	var logs logFiles
	defer logs.close()
	require.NoError(t, logs.open(paths, nil))
	last := paths[maxOpenLogs]
	require.NoError(t, os.Rename(last, last+".1"))
	require.NoError(t, os.WriteFile(last, []byte(accessLine), 0o600))

	_, err := accesslog.NewReader(logs.sources, 0).Next()
	assert.ErrorContains(t, err, "rotated during the replay")
}
