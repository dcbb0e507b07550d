package manifest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/cli/manifest"
	"github.com/towline/towline/controlplane/api"
)

const clean = `name: Größe 😀
pods:
  - name: a
    spec:
      containers:
        - name: main
          image: i
          args:
            - |
              one
              two
`

const cleanJSON = `{"name": "Gr\u00f6\u00dfe \ud83d\ude00", "pods": [{"name": "a", "spec": {"containers": [{"name": "main", "image": "i", "args": ["one\ntwo\n"]}]}}]}`

// read returns a file's valid workloads, or the first error.
func read(text string) ([]manifest.Workload, error) {
	documents, err := manifest.Parse("f.yaml", strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	var workloads []manifest.Workload
	for _, document := range documents {
		w, err := document.Workload()
		if err == nil {
			err = w.Explain(w.Spec.Validate())
		}
		if err != nil {
			return nil, err
		}
		workloads = append(workloads, w)
	}
	return workloads, nil
}

func readOne(t *testing.T, text string) manifest.Workload {
	t.Helper()
	workloads, err := read(text)
	require.NoError(t, err)
	require.Len(t, workloads, 1)
	return workloads[0]
}

func TestFilesAsPeopleSaveThemMeanTheSame(t *testing.T) {
	want := readOne(t, clean).Spec
	require.Equal(t, "Größe 😀", want.Name)
	require.Equal(t, []string{"one\ntwo\n"}, want.Pods[0].Spec.Containers[0].Args)

	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16 := func(order unicode.Endianness, text string) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		return encoded
	}
	for name, text := range map[string]string{
		"CRLF":            crlf,
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":             "\uFEFF" + clean,
		"UTF-16LE":        utf16(unicode.LittleEndian, crlf),
		"UTF-16BE JSON":   utf16(unicode.BigEndian, cleanJSON),
		"empty documents": "# a comment\n---\n---\n# another\n--- # here too\n" + clean + "...\n---\n\n",
		"JSON":            cleanJSON,
		"JSON with tabs":  "\uFEFF\t" + strings.ReplaceAll(cleanJSON, ", ", ",\r\n\t"),
		"list":            "[" + cleanJSON + "]",
		"batch":           `{"items": [` + cleanJSON + "]}",
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, want, readOne(t, text).Spec) })
	}
}

func TestEveryDocumentIsReadInOrder(t *testing.T) {
	second := strings.Replace(cleanJSON, `Gr\u00f6\u00dfe \ud83d\ude00`, "second", 1)
	for _, text := range []string{
		clean + "---\n" + second,
		cleanJSON + "\n" + second + "\n",
		`{"apiVersion": "v1", "kind": "List", "items": [` + cleanJSON + "," + second + "]}",
	} {
		workloads, err := read(text)
		require.NoError(t, err)
		require.Len(t, workloads, 2)
		require.Equal(t, "second", workloads[1].Spec.Name)
	}
}

func TestTextStaysAsTyped(t *testing.T) {
	spec := readOne(t, clean+"notBefore: 2030-01-01T09:00:00Z\nlabels: &l {on: no, 1.10: 2030-01-01}\nclusterSelector: {<<: *l, on: yes}\n").Spec
	require.Equal(t, map[string]string{"on": "no", "1.10": "2030-01-01"}, spec.Labels)
	require.Equal(t, map[string]string{"on": "yes", "1.10": "2030-01-01"}, spec.ClusterSelector)
	require.Equal(t, 9, spec.NotBefore.Hour())
}

func TestBadFileNamesItsPlaceAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "f.yaml is empty",
		"# nothing\n---\n":                  "only comments",
		"name: Gr\xf6\xdfe":                 "save it as UTF-8",
		"n\x00a\x00":                        "save it as UTF-8",
		"hello":                             "f.yaml:1: the document must be an object",
		"name: a\npods:\n\t- b":             "f.yaml: line 3",
		"cron: */5 * * * *":                 "starts with * or @",
		"// note\n{\n\"a\": 1}":             "comments that do not start with #",
		clean + "name: again":               `f.yaml: line 12: mapping key "name" already defined`,
		clean + "priority: .inf":            "in quotes",
		clean + "labels: {v: 1.10}":         "f.yaml:12: labels.v: must be a string",
		clean + "labels:\n  a.b/c: x y":     `f.yaml:13: labels["a.b/c"]: must have a value`,
		clean + "items: []":                 "f.yaml:12: items: is not a known field",
		`{"name": "a", "name": "b"}`:        "f.yaml: name: is given twice",
		"kind: Deployment":                  "f.yaml:1: kind: must be Pod or Job",
		"items:\n- name: a\n  pod: []\n- 1": "f.yaml:3 (document 1): pod: is not a known field; did you mean pods?",
		clean + "---\n" + strings.Replace(clean, "image: i", "tty: true", 1): "f.yaml:18 (document 2): pods[0].spec.containers[0].image: is required",
	} {
		_, err := read(text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestFolderGivesItsManifestsByName(t *testing.T) {
	folder := t.TempDir()
	for name, text := range map[string]string{"b.JSON": cleanJSON, "a.yml": clean, "README.md": "#", "._a.yml": "\x00"} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	documents, err := manifest.Read([]string{folder, manifest.Stdin}, strings.NewReader(clean))
	require.NoError(t, err)
	var places []string
	for _, document := range documents {
		places = append(places, filepath.Base(document.String()))
	}
	require.Equal(t, []string{"a.yml:1", "b.JSON", "stdin:1"}, places)
}

const pod = `apiVersion: v1
kind: Pod
metadata: {generateName: report-, namespace: team, creationTimestamp: null, labels: {a: b}, annotations: {c: d}}
status: {}
spec:
  activeDeadlineSeconds: 90
  containers: [{name: main, image: i}]
`

const job = `apiVersion: batch/v1
kind: Job
metadata: {name: report, labels: {a: b}}
spec:
  template:
    metadata: {labels: {c: d}}
    spec:
      restartPolicy: OnFailure
      containers: [{name: main, image: i}]
`

func TestPodBecomesAWorkloadOfOne(t *testing.T) {
	w := readOne(t, pod)
	require.Equal(t, api.Spec{
		Name: "report", Labels: map[string]string{"a": "b"}, Timeout: api.Duration(90 * time.Second),
		Pods: []api.Pod{{
			Name: "main", Labels: map[string]string{"a": "b"}, Annotations: map[string]string{"c": "d"},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "i"}}},
		}},
	}, w.Spec)
	require.Len(t, w.Notes, 1)
	require.Contains(t, w.Notes[0], "f.yaml:3: metadata.namespace: is left out")
}

func TestJobKeepsItsRetriesParallelismAndDeadline(t *testing.T) {
	plain := readOne(t, job)
	require.EqualValues(t, 7, *plain.Spec.MaxAttempts, "Kubernetes retries 6 times by default")
	require.Equal(t, 1, plain.Spec.Pods[0].Count())
	require.Equal(t, map[string]string{"c": "d"}, plain.Spec.Pods[0].Labels)
	require.Contains(t, strings.Join(plain.Notes, "\n"), "spec.template.spec.restartPolicy: becomes Never")

	spec := readOne(t, job+"      activeDeadlineSeconds: 30\n  activeDeadlineSeconds: 60\n  backoffLimit: 0\n  parallelism: 5\n  completions: 3\n  completionMode: Indexed\n").Spec
	require.EqualValues(t, 1, *spec.MaxAttempts)
	require.Equal(t, 3, spec.Pods[0].Count())
	require.Equal(t, 30*time.Second, spec.Timeout.Std())
	require.Equal(t, []corev1.EnvVar{{Name: "JOB_COMPLETION_INDEX", Value: "$(TOWLINE_INDEX)"}}, spec.Pods[0].Spec.Containers[0].Env)
}

func TestFieldThatCannotBeHonouredIsNamedByItsOwnPath(t *testing.T) {
	for text, want := range map[string]string{
		job + "  completions: 5":                                      "f.yaml:10: spec.completions: cannot be above parallelism",
		job + "  parallelism: 0":                                      "spec.parallelism",
		job + "  suspend: true":                                       "spec.suspend",
		job + "  backoffLimit: 2147483647":                            "spec.backoffLimit",
		job + "  activeDeadlineSeconds: 0":                            "spec.activeDeadlineSeconds",
		job + "  podFailurePolicy: {rules: []}":                       "f.yaml:10: spec.podFailurePolicy: cannot be honoured",
		job + "  backoffLimitPerIndex: 0":                             "spec.backoffLimitPerIndex: cannot be honoured",
		job + "  paralelism: 2":                                       "spec.paralelism: is not a known field",
		job + "      nodeName: n":                                     "f.yaml:10: spec.template.spec.nodeName",
		strings.Replace(job, "batch/v1", "batch.volcano.sh/v1", 1):    "apiVersion: must be batch/v1",
		strings.Replace(job, "{c: d}", "{towline.io/c: d}", 1):        `spec.template.metadata.labels["towline.io/c"]`,
		pod + "  restartPolicy: Always":                               "f.yaml:8: spec.restartPolicy: must be Never",
		strings.Replace(pod, "namespace: team", "finalizers: [a]", 1): "metadata.finalizers: cannot be honoured",
	} {
		_, err := read(text)
		require.ErrorContains(t, err, want, text)
	}
}
