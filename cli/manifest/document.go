package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/towline/towline/controlplane/api"
)

// Document is one object of a file.
type Document struct {
	file   string
	number int // from 1
	alone  bool
	json   []byte
	node   *yaml.Node // for line numbers; nil in a JSON file
}

// String says where the document is.
func (d Document) String() string { return d.at("") }

// Workload is a document read as a workload. Its spec has no defaults yet, and is not validated.
type Workload struct {
	Document
	Spec api.Spec
	// Notes name the fields of a Pod or Job that have no effect, or another one, in Towline.
	Notes []string
	// origins gives the document's own path for parts of Spec that were converted.
	origins map[string]string
}

// Workload reads the document as a workload, a Pod or a Job.
func (d Document) Workload() (Workload, error) {
	w := Workload{Document: d}
	var err error
	switch d.kind() {
	case "":
		err = api.DecodeStrict(d.json, &w.Spec)
	case "Pod":
		err = w.fromPod()
	case "Job":
		err = w.fromJob()
	case KindCluster, KindQueue, KindSchedule:
		err = refusal("kind", "is for `towline apply`, and not for `towline submit`")
	default:
		err = refusal("kind", "must be Pod or Job; a Towline workload has no kind")
	}
	return w, d.Explain(err)
}

func (d Document) kind() string {
	var head struct{ Kind string }
	_ = json.Unmarshal(d.json, &head) // the strict reading that follows explains any fault
	return head.Kind
}

// Explain puts the file, line and document in front of each complaint about the document.
func (d Document) Explain(err error) error { return Workload{Document: d}.Explain(err) }

// Explain puts the file, line and document in front of each complaint about the workload's spec.
func (w Workload) Explain(err error) error {
	if err == nil {
		return nil
	}
	problem, ok := errors.AsType[*api.Problem](err)
	if !ok || len(problem.Errors) == 0 {
		return fmt.Errorf("%s: %w", w.Document, err)
	}
	var lines []error
	for _, e := range problem.Errors {
		lines = append(lines, errors.New(w.remark(w.origin(e.Location), e.Message)))
	}
	return errors.Join(lines...)
}

func (w Workload) origin(path string) string {
	for converted, original := range w.origins {
		if rest, ok := strings.CutPrefix(path, converted); ok {
			return original + rest
		}
	}
	return path
}

func (d Document) remark(path, message string) string {
	if path == "body" {
		return fmt.Sprintf("%s: the document %s", d, message)
	}
	return fmt.Sprintf("%s: %s: %s", d.at(path), path, message)
}

var pathStep = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[^.\[\]]+`)

// at gives the place of a field or, if it is missing, of the nearest one above it.
func (d Document) at(path string) string {
	place := d.file
	if node := d.node; node != nil {
		for _, step := range pathStep.FindAllString(path, -1) {
			if key, err := strconv.Unquote(step); err == nil {
				step = key
			}
			child := childOf(node, step)
			if child == nil {
				break
			}
			node = child
		}
		place += ":" + strconv.Itoa(node.Line)
	}
	if !d.alone {
		place += fmt.Sprintf(" (document %d)", d.number)
	}
	return place
}

// childOf returns a list's item or a mapping's value, with the line of its key, or nil.
func childOf(node *yaml.Node, step string) *yaml.Node {
	if node == nil {
		return nil
	}
	if i, err := strconv.Atoi(step); err == nil && node.Kind == yaml.SequenceNode && i >= 0 && i < len(node.Content) {
		return node.Content[i]
	}
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if key := node.Content[i]; key.Value == step {
			value := *node.Content[i+1]
			value.Line = key.Line
			return &value
		}
	}
	return nil
}

func refusal(path, message string) error {
	return &api.Problem{Errors: []api.FieldError{{Location: path, Message: message}}}
}
