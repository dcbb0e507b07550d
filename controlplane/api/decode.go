package api

import (
	"bytes"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// DecodeSpec reads a workload, fills in its defaults and validates it. An error is a *Problem.
func DecodeSpec(data []byte) (Spec, error) {
	if len(data) > MaxSpecBytes {
		return Spec{}, &Problem{
			Title:  http.StatusText(http.StatusRequestEntityTooLarge),
			Status: http.StatusRequestEntityTooLarge,
			Detail: "the workload " + string(errSpecTooLarge),
		}
	}
	var spec Spec
	if err := DecodeStrict(data, &spec); err != nil {
		return Spec{}, err
	}
	if err := spec.complete(nil); err != nil {
		return Spec{}, err
	}
	return spec, nil
}

// DecodeBatch is DecodeSpec for a Batch. It stops at the first bad workload.
func DecodeBatch(data []byte) ([]Spec, error) {
	var batch struct {
		Items []batchItem `json:"items"`
	}
	if err := DecodeStrict(data, &batch); err != nil {
		return nil, err
	}
	if len(batch.Items) == 0 {
		var c checker
		c.fail(field.NewPath("items"), "must hold 1 to %d workloads", MaxBatchItems)
		return nil, c.problem("the batch is empty")
	}
	specs := make([]Spec, len(batch.Items))
	for i := range specs {
		specs[i] = batch.Items[i].spec
	}
	return specs, nil
}

func (s *Spec) complete(at *field.Path) error {
	s.SetDefaults()
	var c checker
	c.spec(at, s)
	return c.problem("the workload is not valid")
}

// batchItem is judged as it is read, so that a bad batch costs no more than its first bad workload.
type batchItem struct{ spec Spec }

func (b *batchItem) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	_, index := d.StackIndex(d.StackDepth())
	start := d.InputOffset()
	if err := json.UnmarshalDecode(d, &b.spec); err != nil {
		return err
	}
	if d.InputOffset()-start > MaxSpecBytes {
		return errSpecTooLarge
	}
	return b.spec.complete(field.NewPath("items").Index(int(index)))
}

// Decode reads JSON that Towline wrote, as encoding/json would but in one pass. It ignores
// unknown fields, which a newer version may send.
func Decode(data []byte, into any) error { return json.Unmarshal(data, into, leniently) }

var leniently = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

// DecodeStrict reads JSON whose fields must all be known, spelled exactly and given once, and
// whose text Postgres can store. An error is a *Problem that repeats none of the values:
// 400 for what is not JSON, else 422 with the field's path.
func DecodeStrict(data []byte, into any) error {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if err := json.Unmarshal(data, into, strictly); err != nil {
		return decodeProblem(data, err)
	}
	return refuseNUL(data)
}

var strictly = json.JoinOptions(
	json.RejectUnknownMembers(true),
	json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFunc(decodeQuantity),
		atMost[batchItem](MaxBatchItems, "workloads in a batch"),
		atMost[Pod](MaxMembers, "members"),
		atMost[corev1.Container](MaxContainers, "containers"),
		atMost[corev1.EphemeralContainer](MaxContainers, "containers"),
		atMost[corev1.Volume](MaxVolumes, "volumes"),
	)),
)

// atMost bounds lists of a large type while they are read: each "{}," would take hundreds of bytes.
func atMost[T any](limit int64, what string) *json.Unmarshalers {
	tooMany := advice(fmt.Sprintf("is past the limit of %d %s", limit, what))
	return json.UnmarshalFromFunc(func(d *jsontext.Decoder, _ *T) error {
		if kind, before := d.StackIndex(d.StackDepth()); kind == '[' && before >= limit {
			return tooMany
		}
		return errors.ErrUnsupported // so it is read as usual
	})
}

// decodeQuantity bounds the digits first: Kubernetes' parser takes minutes over 1e-999999999.
func decodeQuantity(data []byte, q *resource.Quantity) error {
	const longest, longestExponent = 64, len(`e-99`)
	text := bytes.Trim(data, `"`)
	if e := bytes.IndexAny(text, "eE"); len(text) > longest || e >= 0 && len(text)-e > longestExponent {
		return resource.ErrFormatWrong
	}
	if string(data) == "null" { // as a template with a missing value leaves; it would be read as 0
		return resource.ErrFormatWrong
	}
	return q.UnmarshalJSON(data)
}

// refuseNUL finds the strings of valid JSON that hold a NUL, which it can only spell one way.
func refuseNUL(data []byte) error {
	if !bytes.Contains(data, []byte(`\u0000`)) {
		return nil
	}
	var c checker
	for d := jsontext.NewDecoder(bytes.NewReader(data)); len(c.errors) < maxFieldErrors; {
		token, err := d.ReadToken()
		if err != nil {
			break
		}
		if token.Kind() == '"' && strings.ContainsRune(token.String(), 0) {
			c.fail(pathOf(d.StackPointer()), "must not contain a NUL character")
		}
	}
	return c.problem("the request is not valid")
}

// advice is an error whose text is safe to show as a field's message.
type advice string

func (a advice) Error() string { return string(a) }

var errSpecTooLarge = advice(fmt.Sprintf("is larger than the limit of %d bytes of JSON", MaxSpecBytes))

func decodeProblem(data []byte, err error) error {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem
	}
	var c checker
	syntax, malformed := errors.AsType[*jsontext.SyntacticError](err)
	semantic, misfit := errors.AsType[*json.SemanticError](err)
	switch {
	case malformed && errors.Is(err, jsontext.ErrDuplicateName):
		c.fail(pathOf(syntax.JSONPointer), "is given twice")
	case malformed:
		return notJSON(data, syntax)
	case misfit:
		c.fail(pathOf(semantic.JSONPointer), "%s", explain(semantic))
	default:
		c.fail(nil, "cannot be read")
	}
	return c.problem("the request is not valid")
}

func notJSON(data []byte, err *jsontext.SyntacticError) *Problem {
	before := data[:min(int(err.ByteOffset), len(data))]
	line, column := bytes.Count(before, []byte("\n"))+1, len(before)-bytes.LastIndexByte(before, '\n')
	problem := &Problem{
		Title:  http.StatusText(http.StatusBadRequest),
		Status: http.StatusBadRequest,
		Detail: fmt.Sprintf("the body is not JSON in UTF-8: see line %d, column %d", line, column),
	}
	if len(bytes.TrimSpace(data)) == 0 {
		problem.Detail = "the body is empty; it must be JSON"
	}
	return problem
}
