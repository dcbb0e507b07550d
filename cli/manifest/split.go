package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"
)

// split finds the documents in a file, taking lists apart.
func split(text []byte) (documents []Document, err error) {
	// JSON is nearly YAML, but a YAML parser refuses JSON Lines and escapes such as \ud83d\ude00.
	whole, isJSON := splitJSON(text)
	if !isJSON {
		if whole, err = splitYAML(text); err != nil {
			return nil, err
		}
	}
	for _, document := range whole {
		documents = append(documents, document.items()...)
	}
	return documents, nil
}

func splitJSON(text []byte) (documents []Document, ok bool) {
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return documents, errors.Is(err, io.EOF)
		}
		documents = append(documents, Document{json: value})
	}
}

const syntaxAdvice = `This is neither YAML nor JSON. Look for tabs, no-break spaces, wrong indentation, comments that do not start with #,
and missing quotes: a value that starts with * or @ needs them, as in cron: "*/5 * * * *".`

func splitYAML(text []byte) (documents []Document, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s\n%s", withoutPrefix(err), syntaxAdvice)
		}
		keepText(&root)
		var value any
		if err := root.Decode(&value); err != nil {
			return nil, errors.New(withoutPrefix(err))
		}
		if value == nil {
			continue
		}
		data, err := json.Marshal(value)
		if err != nil {
			return nil, fmt.Errorf("line %d: the document has a key or a value that JSON cannot hold, such as .inf; put it in quotes", root.Line)
		}
		documents = append(documents, Document{json: data, node: root.Content[0]})
	}
}

func withoutPrefix(err error) string {
	return strings.TrimPrefix(strings.TrimPrefix(err.Error(), "yaml: "), "construct errors: ")
}

// keepText stops keys and dates from being read as anything but what was typed.
func keepText(node *yaml.Node) {
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		if child.Kind == yaml.ScalarNode && (isKey && child.Tag != "!!merge" || child.Tag == "!!timestamp") {
			child.Tag = "!!str"
		}
		keepText(child)
	}
}

// items takes apart a bare list, a batch or a Kubernetes List. Any other document is its own only item.
func (d Document) items() []Document {
	var items []json.RawMessage
	list := d.node
	if json.Unmarshal(d.json, &items) != nil {
		var wrapper map[string]json.RawMessage
		if json.Unmarshal(d.json, &wrapper) != nil || json.Unmarshal(wrapper["items"], &items) != nil {
			return []Document{d}
		}
		if isBatch := len(wrapper) == 1; !isBatch && string(wrapper["kind"]) != `"List"` {
			return []Document{d}
		}
		list = childOf(list, "items")
	}
	documents := make([]Document, len(items))
	for i, item := range items {
		documents[i] = Document{json: item, node: childOf(list, fmt.Sprint(i))}
	}
	return documents
}
