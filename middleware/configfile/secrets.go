package configfile

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"strings"

	"github.com/botbudget/botbudget/internal/bom"
	"github.com/botbudget/botbudget/middleware"
)

// secret reads {env: NAME} or {file: PATH}. A policy is often committed or
// shown, so a secret written in it is a fault, and no fault shows one.
func secret(v value) (string, bool) { return secretOr(v, "write {env: NAME} or {file: PATH}") }

// secretOr gives the advice for anything else.
func secretOr(v value, advice string) (string, bool) {
	if v.kind != mapping || len(v.entries) != 1 || v.entries[0].key != "env" && v.entries[0].key != "file" {
		v.d.markFailed(v.path)
		v.complain(v.reportLine(), "not a reference to a secret", advice)
		return "", false
	}
	source := v.child(v.entries[0], v.path)
	if v.entries[0].key == "env" {
		name, ok := text[string](source)
		s := strings.TrimSpace(os.Getenv(name))
		return s, ok && (s != "" || source.fail("this environment variable is unset or empty; set it"))
	}
	raw, ok := fileContent(source, maxNamedBytes)
	if !ok {
		return "", false
	}
	s := strings.TrimSpace(string(bom.Decode(raw)))
	return s, s != "" || source.fail("this file is empty; put the secret in it")
}

func isAuto(v value) bool { return v.kind == scalar && strings.EqualFold(v.text, "auto") }

// visitorSecrets reads auto, or a list in which that may be one.
func visitorSecrets(v value) ([]string, bool) {
	return list(func(v value) (string, bool) {
		if isAuto(v) {
			return middleware.AutoSecret, true
		}
		return secretOr(v, "write auto, {env: NAME} or {file: PATH}")
	})(v)
}

type digest = [sha256.Size]byte

// secretDigest reads a secret as its digest, or {sha256: HEX}. A digest may
// stand in the policy, which spares a long table a variable or a file a key.
func secretDigest(v value) (digest, bool) {
	if len(v.entries) != 1 || v.entries[0].key != "sha256" {
		s, ok := secret(v)
		if !ok {
			return digest{}, false
		}
		return sha256.Sum256([]byte(s)), true
	}
	raw, err := hex.DecodeString(v.entries[0].value.text)
	if err != nil || len(raw) != sha256.Size {
		v.d.markFailed(v.path)
		v.complain(v.reportLine(), "not a SHA-256 digest", "write the 64 hex digits that `printf %s KEY | sha256sum` prints")
		return digest{}, false
	}
	return digest(raw), true
}
