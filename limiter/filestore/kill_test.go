package filestore

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"
)

const (
	victimVariable = "FILESTORE_VICTIM"
	victimAccounts = 300
)

// TestVictim is the process that is killed. It charges every account and saves, for ever,
// and prints how much each has spent once that is on the disk.
func TestVictim(t *testing.T) {
	path := os.Getenv(victimVariable)
	if path == "" {
		t.Skip("it runs only as the child of another test")
	}
	s := open(t, path)
	for {
		least := int64(1 << 62)
		for n := range victimAccounts {
			least = min(least, send(t, s, start(), true, 1, monthOf("account:"+strconv.Itoa(n))).Spent)
		}
		require.NoError(t, s.save())
		fmt.Println(least)
	}
}

func TestKillingNeverCorruptsTheFile(t *testing.T) {
	path, random := newPath(t), rand.New(rand.NewPCG(1, 2))
	for range 100 {
		victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestVictim$")
		victim.Env = append(os.Environ(), victimVariable+"="+path)
		out, err := victim.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, victim.Start())
		lines := bufio.NewScanner(out)
		require.True(t, lines.Scan())
		time.AfterFunc(time.Duration(random.IntN(10_000))*time.Microsecond, func() { _ = victim.Process.Kill() })
		last := lines.Text()
		for lines.Scan() {
			last = lines.Text()
		}
		require.Error(t, victim.Wait())
		saved, err := strconv.ParseInt(last, 10, 64)
		require.NoError(t, err)

		s := open(t, path)
		require.NoError(t, s.file.db.View(func(tx *bolt.Tx) error { return <-tx.Check() }))
		statements, err := s.Statements(t.Context(), start())
		require.NoError(t, err)
		require.Len(t, statements, victimAccounts)
		for _, statement := range statements {
			require.GreaterOrEqual(t, statement.Current.Spent, saved)
		}
		require.NoError(t, s.Close())
	}
}
