package policyfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/botbudget/botbudget/internal/bom"
	"github.com/botbudget/botbudget/middleware/configfile"
)

const defaultPolicy = "mode: shadow # serves every request; change it to enforce when the refusals look right\n"

// Text returns the policy at from, or the default policy if that is "", with the edit
// made.
func (e Edit) Text(from string) (string, error) {
	if from == "" {
		return e.apply(defaultPolicy), nil
	}
	raw, err := os.ReadFile(from)
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp("", "botbudget-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if _, err := e.Write(from, filepath.Join(dir, "trial.yaml")); err != nil {
		return "", err
	}
	return e.apply(unixLines.Replace(string(bom.Decode(raw)))), nil
}

var unixLines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Write writes the policy at from, or the default policy if that is "", with the edit
// made, and returns its text. Relative paths go on naming the same files. Nothing
// is written to the path unless the result loads.
func (e Edit) Write(from, to string) (string, error) {
	text, mode := defaultPolicy, fs.FileMode(0o644)
	if from != "" {
		raw, err := os.ReadFile(from)
		if err != nil {
			return "", err
		}
		if info, err := os.Stat(from); err == nil {
			mode = info.Mode().Perm() | 0o200
		}
		if text, err = movePaths(string(bom.Decode(raw)), filepath.Dir(from), to); err != nil {
			return "", err
		}
	}
	edited := e.apply(unixLines.Replace(text))
	if strings.Contains(text, "\r\n") {
		return edited, e.save(strings.ReplaceAll(edited, "\n", "\r\n"), to, mode)
	}
	return edited, e.save(edited, to, mode)
}

func (e Edit) save(text, to string, mode fs.FileMode) error {
	draft, err := os.CreateTemp(filepath.Dir(to), ".botbudget-*.yaml")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(text)
	if err := errors.Join(err, draft.Chmod(mode), draft.Close()); err != nil {
		return err
	}
	if err := e.check(draft.Name()); err != nil {
		return fmt.Errorf("the changes do not fit into this policy's layout, so copy them from the report: %w", err)
	}
	return os.Rename(draft.Name(), to)
}

func (e Edit) check(path string) error {
	cfg, err := configfile.Load(path)
	if err != nil {
		return err
	}
	for i, g := range e.Guards {
		if at := len(cfg.Guards) - len(e.Guards) + i; at < 0 || cfg.Guards[at].Name != g.Name {
			return fmt.Errorf("the guard %s was lost", g.Name)
		}
	}
	return nil
}

// namedFile matches a key that takes a path, and its value.
var namedFile = regexp.MustCompile(`((?:^|[\s{,])["']?(?:file|\w+_file|refusal_page)["']?\s*:\s*)("[^"\n]*"|'[^'\n]*'|[^\s"'{\[,}\]#](?:[^\r\n,}\]#]*[^\s,}\]#])?)`)

// movePaths rewrites the relative paths of a policy in dir, for a copy at to.
func movePaths(text, dir, to string) (_ string, err error) {
	here, _ := os.Stat(dir)
	there, _ := os.Stat(filepath.Dir(to))
	target, _ := os.Stat(to)
	text = namedFile.ReplaceAllStringFunc(text, func(match string) string {
		parts := namedFile.FindStringSubmatch(match)
		path := strings.Trim(parts[2], `"'`)
		relative := !filepath.IsAbs(path)
		if relative {
			path = filepath.Join(dir, path)
		}
		info, missing := os.Stat(path)
		if os.SameFile(info, target) {
			err = fmt.Errorf("the policy reads %s; name another file", to)
		}
		if missing != nil || !relative || os.SameFile(here, there) {
			return match
		}
		path, _ = filepath.Abs(path)
		base, _ := filepath.Abs(filepath.Dir(to))
		if moved, failed := filepath.Rel(base, path); failed == nil {
			path = moved
		}
		return parts[1] + scalar(filepath.ToSlash(path))
	})
	return text, err
}
