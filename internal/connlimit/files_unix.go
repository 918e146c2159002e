//go:build unix

package connlimit

import "syscall"

// openFileLimit returns the soft limit, which Go has raised to the hard one.
func openFileLimit() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return maxFiles
	}
	return int(min(limit.Cur, maxFiles))
}
