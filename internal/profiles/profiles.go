// Package profiles holds the starting policies that "botbudget init" prints.
//
// In each, "# " begins prose and a "#" with no space after it a setting that is off.
package profiles

import (
	"embed"
	"fmt"
	"slices"
	"strings"
	"text/template"
)

//go:embed *.tmpl
var files embed.FS

var names = []string{"website", "api", "mcp", "forge"}

// Policy returns a profile's YAML. For any other name, the error lists the profiles.
func Policy(name string) (string, error) {
	if known := strings.Join(names, ", "); name == "" {
		return "", fmt.Errorf("name a profile: %s", known)
	} else if !slices.Contains(names, name) {
		return "", fmt.Errorf("%.40q is not a profile; use one of %s", name, known)
	}
	t, err := template.ParseFS(files, name+".tmpl", "parts.tmpl")
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = t.Execute(&text, name)
	return text.String(), err
}
