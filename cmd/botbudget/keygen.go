package main

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/botbudget/botbudget/internal/jwk"
	"github.com/botbudget/botbudget/signature"
)

type keygenCommand struct {
	Out string `required:"" placeholder:"FILE" help:"Where to write the private key. The file must not exist."`
}

func (c *keygenCommand) Run(std streams) error {
	if c.Out == "-" {
		return wrongCall{errors.New("--out -: a private key is never printed; name a file")}
	}
	_, secret, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	key, err := signature.NewPrivateKey(secret)
	if err != nil {
		return err
	}
	private, err := jwk.MarshalPrivate(secret)
	if err != nil {
		return err
	}
	if err := createSecretFile(c.Out, append(private, '\n')); err != nil {
		return err
	}
	encoder := json.NewEncoder(std.out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(map[string][]*signature.Key{"keys": {key.Public()}})
}

// createSecretFile writes a new file that only its owner can read, or leaves none.
func createSecretFile(path string, content []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		err = fmt.Errorf("%s already exists, and is never overwritten; choose another name", path)
	}
	if err != nil {
		return wrongCall{err}
	}
	_, err = f.Write(content)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// readKey loads the file that a --key flag names.
func readKey(path string) (*signature.PrivateKey, error) {
	text, err := readTextFile(path)
	if err != nil {
		return nil, fmt.Errorf("--key: cannot read the file: %w", err)
	}
	key, err := signature.ParsePrivateKey(text)
	if err != nil {
		return nil, fmt.Errorf("--key %s: %w", path, err)
	}
	return key, nil
}

// looksLikeKey reports whether an argument is the content of a key file.
func looksLikeKey(arg string) bool {
	return strings.Contains(arg, "PRIVATE KEY-----") || strings.Contains(arg, `"kty"`)
}
