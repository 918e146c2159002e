package configfile

import (
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
)

const maxDepth = 32

var errTooDeep = errors.New("nested too deeply")

// parse returns the file's one document, or nil after reporting why there is none.
func parse(raw []byte, r *report) *node {
	src, ok := cleanText(raw, r)
	if !ok {
		return nil
	}
	src = standardize(src)
	lines := strings.Split(strings.TrimRight(src, " \n"), "\n")
	docs, err := documents(src)
	if err != nil {
		reportSyntax(err, lines, r)
		return nil
	}
	if len(docs) == 0 {
		r.add(1, "the file", "empty", `write at least "mode: shadow"`)
		return nil
	}
	if len(docs) > 1 {
		r.add(docs[1].Line, "the line", "in a second YAML document",
			`a policy is one document; remove the "---" or "..." above`)
	}
	return buildTree(docs[0], lines, r)
}

// documents returns the content of the first two documents that have any.
func documents(src string) ([]*yaml.Node, error) {
	limits := loaderlimits.New(loaderlimits.DepthFunc(checkDepth))
	loader, err := yaml.NewLoader(strings.NewReader(src), yaml.WithPlugin(limits))
	if err != nil {
		return nil, err
	}
	var docs []*yaml.Node
	for len(docs) < 2 {
		var doc yaml.Node
		err := loader.Load(&doc)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if content := doc.Content[0]; content.Kind != yaml.ScalarNode || content.Value != "" {
			docs = append(docs, content)
		}
	}
	return docs, nil
}

func checkDepth(depth int, _ *yaml.DepthContext) error {
	if depth > maxDepth {
		return errTooDeep
	}
	return nil
}
