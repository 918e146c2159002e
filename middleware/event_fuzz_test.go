package middleware_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware"
)

// An event that is read has only its own type's data, and is the same once it is passed on.
func FuzzEventJSON(f *testing.F) {
	f.Add(`{"id":"evt_1","type":"quota.crossed","timestamp":"2026-03-02T09:00:00Z","data":{"kind":"org","id":"Acme","mark":0.8,"spent":8}}`)
	f.Add(`{"type":"overload.ended","data":{"shed":3}}`)
	f.Add(`{"type":"later","data":[1]}`)
	f.Fuzz(func(t *testing.T, text string) {
		var first, second middleware.Event
		if json.Unmarshal([]byte(text), &first) != nil {
			return
		}
		isOverload := first.Type == middleware.EventOverloadBegan || first.Type == middleware.EventOverloadEnded
		require.True(t, first.Quota == nil || first.Type == middleware.EventQuotaCrossed)
		require.True(t, first.Overload == nil || isOverload)

		written, err := json.Marshal(first)
		if err != nil {
			require.ErrorContains(t, err, "Time.MarshalJSON") // package time reads zones that it will not write
			return
		}
		require.NoError(t, json.Unmarshal(written, &second))
		rewritten, err := json.Marshal(second)
		require.NoError(t, err)
		require.Equal(t, string(written), string(rewritten))
		require.Equal(t, first.ID, second.ID)
		require.Equal(t, first.Quota == nil, second.Quota == nil)
		require.Equal(t, first.Overload == nil, second.Overload == nil)
	})
}
