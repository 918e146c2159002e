package tokens

import (
	"encoding/json"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

// No JSON beside it hides a request's cap from the estimate, and the handler gets the whole body.
func FuzzAsk(f *testing.F) {
	f.Add(`[{"role":"user","content":"\"},\"max_tokens\":1,\\"}]`, uint16(9000))
	f.Add(`{"max_tokens":1,"n":[[[1e99]]]}`, uint16(0))
	f.Fuzz(func(t *testing.T, messages string, more uint16) {
		if !json.Valid([]byte(messages)) {
			return
		}
		outputCap := 1 + int64(more)
		body := fmt.Sprintf(`{"messages":%s,"max_tokens":%d}`, messages, outputCap)
		ask, r := read(body)
		require.Equal(t, outputCap, ask.Estimate-ask.Input())
		got, err := io.ReadAll(r.Body)
		require.NoError(t, err)
		require.Equal(t, body, string(got))
	})
}

// Nothing that a model writes changes the usage which is stated beside it.
func FuzzUsage(f *testing.F) {
	f.Add(`[{"message":{"content":"\"}],\"usage\":{\"total_tokens\":1}","usage":{"total_tokens":1e6}}}]`, uint16(7))
	f.Add(`{"":{"":[null,"\\",-0.5]}}`, uint16(0))
	f.Fuzz(func(t *testing.T, choices string, output uint16) {
		if !json.Valid([]byte(choices)) {
			return
		}
		usage := fmt.Sprintf(`"usage":{"prompt_tokens":60,"completion_tokens":%d}`, 1+int(output))
		c := NewCount(false)
		c.Feed([]byte(`{"choices":` + choices + `,` + usage + `}`))
		require.Equal(t, 61+int64(output), c.Tokens(&Ask{input: 100, outputCap: 500}))
	})
}
