package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// encode prints value as JSON or YAML.
func (p printer) encode(value any) error {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(value)
	text := escapeInQuotes(buffer.String())
	if err == nil && p.format == formatYAML {
		text, err = asYAML(text)
	}
	if err == nil {
		_, err = io.WriteString(p.Out, text)
	}
	return err
}

// escapeInQuotes escapes what JSON and YAML leave as it is, such as the marks of text direction.
// All of those must be within double quotes.
func escapeInQuotes(text string) string {
	return escape(text, func(r rune) string {
		if r == '\n' {
			return "\n"
		}
		return fmt.Sprintf(`\u%04x`, r)
	})
}

// asYAML restyles JSON, which keeps its fields in order.
func asYAML(jsonText string) (string, error) {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(jsonText), &root); err != nil {
		return "", err
	}
	unquote(&root)
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(&root)
	return escapeInQuotes(text.String()), err
}

// needsQuotes matches what a YAML 1.1 reader might take for a number, a date or a boolean.
var needsQuotes = regexp.MustCompile(`^(?i:[^a-z]|(y|n|yes|no|on|off)$)`)

// unquote lets the encoder choose each style, where it is safe to.
func unquote(node *yaml.Node) {
	if !needsQuotes.MatchString(node.Value) && escapeInQuotes(node.Value) == node.Value {
		node.Style = 0
	}
	for _, child := range node.Content {
		unquote(child)
	}
}
