package signature

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"slices"

	"github.com/dunglas/httpsfv"
)

var errNoDigest = errors.New("the Content-Digest field has no sha-256 or sha-512 member that can be checked")

// ContentDigest returns the Content-Digest field (RFC 9530) for a body as it is
// sent, after any content coding.
func ContentDigest(body []byte) string {
	sum := sha256.Sum256(body)
	return "sha-256=" + byteSequence(sum[:])
}

// CheckContentDigest checks a Content-Digest field against a body. The field
// must hold sha-256 or sha-512, and each one it holds must match. Other
// algorithms are ignored.
func CheckContentDigest(field string, body []byte) error {
	return checkDigest([]string{field}, body, []string{""})
}

// checkDigest looks only at the named members, where "" names them all.
func checkDigest(lines []string, body []byte, members []string) error {
	digests, err := parseDictionary(digestField, lines)
	if err != nil {
		return err
	}
	err = errNoDigest
	for _, name := range digests.Names() {
		if !slices.Contains(members, "") && !slices.Contains(members, name) {
			continue
		}
		var want []byte
		switch name {
		case "sha-256":
			sum := sha256.Sum256(body)
			want = sum[:]
		case "sha-512":
			sum := sha512.Sum512(body)
			want = sum[:]
		default:
			continue
		}
		member, _ := digests.Get(name)
		item, _ := member.(httpsfv.Item)
		if got, _ := item.Value.([]byte); !bytes.Equal(got, want) {
			return fmt.Errorf("the body does not match its %s Content-Digest", name)
		}
		err = nil
	}
	return err
}
