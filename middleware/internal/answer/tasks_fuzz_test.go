package answer_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/bodypool"
	"github.com/botbudget/botbudget/middleware/internal/mcp"
)

// longestTaskID bounds an ID as the answer spells it. A task with a longer one is not followed.
const longestTaskID = 192

// A task that an answer begins is the one that a poll names, however each spells its ID.
// Otherwise its cost would never be charged.
func FuzzTaskID(f *testing.F) {
	for _, spelling := range []string{`t`, `\u0074\/\n`, `\ud83d\ude00é`, strings.Repeat("a", longestTaskID)} {
		f.Add(spelling)
	}
	f.Fuzz(func(t *testing.T, spelling string) {
		if len(spelling) > longestTaskID {
			return
		}
		var id string
		if json.Unmarshal([]byte(`"`+spelling+`"`), &id) != nil || id == "" || strings.ContainsRune(id, '\uFFFD') {
			return // parsers differ over what is not Unicode
		}
		respelt, err := json.Marshal(id)
		require.NoError(t, err)
		poll := `{"id":1,"method":"tasks/get","params":{"taskId":` + string(respelt) + `}}`
		call := mcp.Read(httptest.NewRequest(http.MethodPost, "/mcp", strings.NewReader(poll)), &bodypool.Leases{Pool: new(bodypool.Pool)})
		require.Empty(t, call.Flaw)
		require.NotZero(t, call.Task)

		for _, result := range []string{`{"task":{"taskId":"` + spelling + `"}}`, `{"taskId":"` + spelling + `","resultType":"task"}`} {
			w := newWriter(httptest.NewRecorder(), true, "Content-Type", jsonType)
			_, _ = io.WriteString(w, `{"id":1,"result":`+result+`}`)
			require.Equal(t, call.Task, w.End().Sequel.Task, result)
		}
	})
}
