package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRun(t *testing.T) {
	var out strings.Builder
	store := newTableStore()
	require.NoError(t, run(&out, store))
	assert.Contains(t, out.String(), "20  200 OK")
	assert.Contains(t, out.String(), "429 Too Many Requests")
	assert.NotEmpty(t, store.rows, "the middleware charged this store")
}
