package helm_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/towline/towline/deploy/helm"
	"github.com/towline/towline/deploy/local/kube/kubetest"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
)

func TestMain(m *testing.M) { kubetest.Main(m, pgtest.Stop) }

// A release is a chart with its values.
type release struct {
	chart, name, namespace string
	flags                  []string
}

var (
	image  = []string{"--set", "image.repository=registry.example.com:5000/towline,image.tag=v1"}
	agent  = release{"towline-agent", "towline-agent", "towline", image}.set("server.url=https://towline.example.com")
	server = release{"towline-server", "towline-server", "towline", image}
)

func (r release) with(flags ...string) release {
	r.flags = slices.Concat(r.flags, flags)
	return r
}

func (r release) set(values string) release { return r.with("--set", values) }

func (r release) withEverything() release { return r.with("--values", "testdata/"+r.chart+".yaml") }

func (r release) in(namespace string) release {
	r.namespace = namespace
	return r
}

// helmCommand reaches no cluster but kubeconfig's.
func helmCommand(t *testing.T, kubeconfig string, args ...string) *exec.Cmd {
	programs, err := helm.Tool.Install(t.Context(), nil)
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), programs["helm"], args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + kubeconfig}
	return cmd
}

func (r release) run(t *testing.T, kubeconfig string, verb ...string) (string, error) {
	args := slices.Concat(verb, []string{r.name, "./" + r.chart, "--namespace", r.namespace}, r.flags)
	output, err := helmCommand(t, kubeconfig, args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return string(output), nil
}

func (r release) template(t *testing.T) (string, error) { return r.run(t, os.DevNull, "template") }

type object struct {
	metav1.PartialObjectMetadata
	Spec struct{ Template corev1.PodTemplateSpec }
	text []byte
}

func (r release) objects(t *testing.T) []object {
	rendered, err := r.template(t)
	require.NoError(t, err)
	var objects []object
	for document := range strings.SplitSeq(rendered, "\n---\n") {
		o := object{text: []byte(document)}
		require.NoError(t, yaml.Unmarshal(o.text, &o))
		objects = append(objects, o)
	}
	return objects
}

// pod returns the template of the one object of a kind.
func (r release) pod(t *testing.T, kind string) corev1.PodTemplateSpec {
	found := slices.DeleteFunc(r.objects(t), func(o object) bool { return o.Kind != kind })
	require.Len(t, found, 1)
	return found[0].Spec.Template
}

// parse fills in grammar as the pod's process would, and fails on a variable that is no flag.
// A variable from a Secret is given the value NAME/KEY.
func parse(t *testing.T, pod corev1.PodSpec, grammar any) {
	parser := kong.Must(grammar, kong.DefaultEnvars("TOWLINE"))
	args := pod.Containers[0].Args
	for _, variable := range pod.Containers[0].Env {
		if from := variable.ValueFrom; from != nil {
			variable.Value = from.SecretKeyRef.Name + "/" + from.SecretKeyRef.Key
		}
		if name, ours := strings.CutPrefix(variable.Name, "TOWLINE_"); ours {
			args = append(args, "--"+strings.ReplaceAll(strings.ToLower(name), "_", "-")+"="+variable.Value)
		}
	}
	_, err := parser.Parse(args)
	require.NoError(t, err)
}
