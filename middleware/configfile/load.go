package configfile

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/botbudget/botbudget/internal/profiles"
	"github.com/botbudget/botbudget/middleware"
)

// Load reads and validates the policy file at path. Files that it names are
// found relative to it.
//
// On failure the Config is zero and the error has a line for each fault, those
// of [middleware.Config.Validate] included. A fault in YAML syntax hides the
// others, since the file's structure is then unknown. If the file cannot be
// read, the error wraps the cause, such as [io/fs.ErrNotExist].
func Load(path string) (middleware.Config, error) {
	cfg, _, err := decodeFile(path)
	return cfg, err
}

// LoadWithWarnings is [Load], and also returns [middleware.Config.Warnings] with
// their keys and lines in the file. The first 100 are listed.
func LoadWithWarnings(path string) (cfg middleware.Config, warnings []error, err error) {
	cfg, d, err := decodeFile(path)
	if err != nil {
		return cfg, nil, err
	}
	d.addValidation(errors.Join(cfg.Warnings()...))
	return cfg, d.report.list("warnings"), nil
}

// Profile returns the starting policy for a kind of site: "website", "api", "mcp" or
// "forge". It is what "botbudget init" prints, and so is in shadow mode. Each call returns
// a Config of its own.
func Profile(name string) (middleware.Config, error) {
	text, err := profiles.Policy(name)
	if err != nil {
		return middleware.Config{}, err
	}
	cfg, _, err := decode(name, []byte(text))
	return cfg, err
}

func decodeFile(path string) (middleware.Config, *decoder, error) {
	raw, err := readFile(path, maxPolicyBytes)
	if err != nil {
		return middleware.Config{}, nil, fmt.Errorf("reading the policy: %w", err)
	}
	return decode(path, raw)
}

func decode(path string, raw []byte) (middleware.Config, *decoder, error) {
	var cfg middleware.Config
	r := &report{file: path}
	d := newDecoder(filepath.Dir(path), r)
	if root := parse(raw, r); root != nil {
		cfg, _ = object(configKeys)(d.root(root))
		d.addValidation(cfg.Validate())
		for _, check := range d.laterChecks {
			d.addValidation(check())
		}
	}
	if err := r.err(); err != nil {
		return middleware.Config{}, nil, err
	}
	return cfg, d, nil
}
