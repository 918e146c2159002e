package signature

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (a agent) posted(digest string, body io.Reader) *http.Request {
	r := incoming(`"` + bot + `"`)
	r.Header.Set(digestField, digest)
	r.Body, r.ContentLength = io.NopCloser(body), -1
	return a.sign(r, "sig1", a.params(0, 60), authorityLine, agentLine, `"content-digest": `+digest)
}

func TestBodyIsCheckedAndKeptWhole(t *testing.T) {
	a := newAgent(t)
	full, over := bytes.Repeat([]byte("0123456789abcdef"), maxBodyBytes/16), make([]byte, maxBodyBytes+1)
	for name, tt := range map[string]struct {
		body    []byte
		digest  string
		outcome Outcome
		reason  Reason
	}{
		"empty":            {nil, ContentDigest(nil), OutcomeVerified, ""},
		"at the limit":     {full, ContentDigest(full), OutcomeVerified, ""},
		"over the limit":   {over, ContentDigest(over), OutcomeUnverified, ReasonBodyTooLarge},
		"far over":         {bytes.Repeat(full, 2), ContentDigest(nil), OutcomeUnverified, ReasonBodyTooLarge},
		"another body":     {[]byte("a"), ContentDigest([]byte("b")), OutcomeInvalid, ReasonBadDigest},
		"one of two wrong": {nil, ContentDigest(nil) + ", sha-512=:AAAA:", OutcomeInvalid, ReasonBadDigest},
		"only md5":         {nil, "md5=:AAAA:", OutcomeUnverified, ReasonBodyUnchecked},
	} {
		t.Run(name, func(t *testing.T) {
			r := a.posted(tt.digest, bytes.NewReader(tt.body))
			requireResult(t, a.verify(t, r), tt.outcome, tt.reason)
			got, err := io.ReadAll(r.Body)
			require.NoError(t, err)
			assert.True(t, bytes.Equal(tt.body, got))
		})
	}
}

func TestUnsignedDigestMemberProvesNothing(t *testing.T) {
	a, r := newAgent(t), incoming(`"`+bot+`"`)
	r.Header.Set(digestField, "md5=:AAAA:, "+ContentDigest(nil))
	a.sign(r, "sig1", a.params(0, 60), authorityLine, agentLine, `"content-digest";key="md5": :AAAA:`)
	requireResult(t, a.verify(t, r), OutcomeUnverified, ReasonBodyUnchecked)
}

func TestBodyIsNotReadNeedlessly(t *testing.T) {
	a, body := newAgent(t), strings.NewReader("body")
	forged := a.posted(ContentDigest(nil), body)
	forged.Header.Set(digestField, ContentDigest([]byte("body")))
	requireResult(t, a.verify(t, forged), OutcomeInvalid, ReasonBadSignature)
	large := a.posted(ContentDigest(nil), body)
	large.ContentLength = maxBodyBytes + 1
	requireResult(t, a.verify(t, large), OutcomeUnverified, ReasonBodyTooLarge)
	assert.Equal(t, len("body"), body.Len())
}

func TestBodyErrorReachesTheHandler(t *testing.T) {
	a, broken := newAgent(t), errors.New("broken")
	r := a.posted(ContentDigest([]byte("half")), io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken)))
	requireResult(t, a.verify(t, r), OutcomeUnverified, ReasonBodyUnchecked)
	got, err := io.ReadAll(r.Body)
	assert.Equal(t, "half", string(got))
	assert.ErrorIs(t, err, broken)
}

// synctest fails a test that leaves a goroutine behind.
func TestSlowBody(t *testing.T) {
	for _, handlerReads := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			a := newAgent(t)
			body, client := io.Pipe()
			go func() {
				defer client.Close()
				for _, part := range []string{"one ", "two ", "three ", "four"} {
					_, _ = io.WriteString(client, part)
					time.Sleep(1500 * time.Millisecond)
				}
			}()
			r, start := a.posted(ContentDigest([]byte("one two three four")), body), time.Now()
			requireResult(t, a.verify(t, r), OutcomeUnverified, ReasonBodyTooSlow)
			assert.Equal(t, bodyTimeout, time.Since(start))
			if handlerReads {
				got, err := io.ReadAll(r.Body)
				require.NoError(t, err)
				assert.Equal(t, "one two three four", string(got))
				return
			}
			time.Sleep(2 * time.Second) // the read in flight ends, and nobody collects it
			body.Close()
			time.Sleep(time.Minute)
		})
	}
}
