package repotest

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const preludePath = "testdata/prelude.go"

func TestGoSnippetsCompile(t *testing.T) {
	c := newCompiler(t)
	for _, b := range manualBlocks(t, goLabel) {
		t.Run(b.String(), func(t *testing.T) {
			assert.NoError(t, c.check(b), "if the snippet takes a name for granted, declare it in %s", preludePath)
		})
	}

	t.Run("faults are found", func(t *testing.T) {
		for text, want := range map[string]string{
			"_ = 1\n_ = middleware.Config{Mood: 1}":           "a.md:8: unknown field Mood",
			"m.Admitt(r)":                                     "m.Admitt undefined",
			"cfg.Origins = 1":                                 "cannot use 1",
			"m, err := middleware.New(cfg":                    "missing ','",
			"func f() { middleware.ReportCost(1) }":           "not enough arguments",
			"package main\nfunc main() { fmt.Println() }":     "undefined: fmt",
			"package main\nimport \"fmt\"\nfunc main() {}":    "imported and not used",
			"router.Use(ginbudget.Middleware(m), staleQuote)": "undefined: ginbudget",
		} {
			assert.ErrorContains(t, c.check(block{page: "a.md", line: 7, text: text + "\n"}), want)
		}
	})
}

// A compiler type-checks snippets against the packages that the prelude imports.
type compiler struct {
	prelude  string
	examples []string // the example programs' files, unindented
	files    *token.FileSet
	importer types.Importer
}

func newCompiler(t *testing.T) *compiler {
	const format = "{{.ImportPath}}={{.Export}}"
	exports := map[string]string{}
	for _, line := range goCommand(t, "list", "-deps", "-export", "-f", format, "./internal/repotest/"+preludePath) {
		path, file, _ := strings.Cut(line, "=")
		exports[path] = file
	}
	openExport := func(path string) (io.ReadCloser, error) {
		if exports[path] == "" {
			return nil, fmt.Errorf("%s does not import it", preludePath)
		}
		return os.Open(exports[path])
	}
	files := token.NewFileSet()
	return &compiler{
		prelude:  read(t, preludePath),
		examples: readExamples(t),
		files:    files,
		importer: importer.ForCompiler(files, "gc", openExport),
	}
}

// readExamples returns the Go files in examples and integration. It walks the
// whole repository, so that go test drops its cached result when any code changes.
func readExamples(t *testing.T) []string {
	var sources []string
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains([]string{".git", "node_modules", "testdata"}, entry.Name()) {
			return fs.SkipDir
		}
		isExample := strings.HasPrefix(path, "examples/") || strings.HasPrefix(path, "integration/")
		if isExample && strings.HasSuffix(path, ".go") {
			sources = append(sources, unindent(read(t, filepath.Join(root, path))))
		}
		return nil
	})
	require.NoError(t, err)
	return sources
}

// unindent puts a newline before each line in place of its indent, so that one
// result holds another only as whole lines.
func unindent(code string) string {
	var out strings.Builder
	for line := range strings.Lines(code) {
		out.WriteString("\n" + strings.TrimSpace(line))
	}
	return out.String() + "\n"
}

// check returns a snippet's faults, at their lines in its page.
func (c *compiler) check(b block) error {
	lines := unindent(b.text)
	if slices.ContainsFunc(c.examples, func(source string) bool { return strings.Contains(source, lines) }) {
		return nil // it is compiled with the file that it quotes, whose module has its dependencies
	}

	code := fmt.Sprintf("\n//line %s\n%s", b, b.text)
	if program, err := c.parse(code); err == nil {
		return errors.Join(c.typeErrors(program)...)
	}
	fragment, err := c.parse(c.prelude + code)
	if err != nil { // it has statements, which may return an error or nothing
		fragment, err = c.parse(c.prelude + "func _() (_ error) {" + code + "return\n}")
	}
	if err != nil {
		return err
	}
	return errors.Join(slices.DeleteFunc(c.typeErrors(fragment), isUnusedName)...)
}

func (c *compiler) parse(source string) (*ast.File, error) {
	return parser.ParseFile(c.files, "prelude.go", source, parser.SkipObjectResolution)
}

func (c *compiler) typeErrors(file *ast.File) []error {
	var faults []error
	cfg := types.Config{Importer: c.importer, Error: func(err error) { faults = append(faults, err) }}
	_, _ = cfg.Check("snippet", c.files, []*ast.File{file}, nil) // its error is the first of faults
	return faults
}

// isUnusedName reports the one fault that a fragment may have: the reader's own
// code goes on to use what it declares.
func isUnusedName(err error) bool { return strings.Contains(err.Error(), "declared and not used") }
