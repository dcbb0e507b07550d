package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/controlplane/api"
)

const smallPod = `{"name":"a","spec":{"containers":[{"name":"main","image":"i"}]}}`

// Each of these puts extra fields at one depth of a small valid workload.
func inSpec(fields string) string { return `{` + fields + `,"pods":[` + smallPod + `]}` }

func inPod(fields string) string {
	return `{"pods":[{` + fields + `,` + smallPod[1:] + `]}`
}

func inPodSpec(fields string) string {
	return `{"pods":[{"name":"a","spec":{` + fields + `,"containers":[{"name":"main","image":"i"}]}}]}`
}

func inContainer(fields string) string {
	return `{"pods":[{"name":"a","spec":{"containers":[{"name":"main","image":"i",` + fields + `}]}}]}`
}

func requests(list string) string { return inContainer(`"resources":{"requests":{` + list + `}}`) }

func batchOf(items ...string) []byte { return []byte(`{"items":[` + strings.Join(items, ",") + `]}`) }

func problemOf(t *testing.T, err error, status int) *api.Problem {
	t.Helper()
	var problem *api.Problem
	require.ErrorAs(t, err, &problem)
	require.Equal(t, status, problem.Status, problem.Error())
	return problem
}

func TestBadWorkloadIsRefusedAtItsFieldWithoutEchoingValues(t *testing.T) {
	const podSpec, container = "pods[0].spec.", "pods[0].spec.containers[0]."
	cases := []struct{ body, location, message string }{
		{`[]`, "body", "an object"},
		{`null`, "pods", "1 to 256"},
		{`{"pods":{}}`, "pods", "a list"},
		{inSpec(`"max_attempts":2`), "max_attempts", "did you mean maxAttempts?"},
		{inSpec(`"Name":"SECRET"`), "Name", "did you mean name?"},
		{inSpec(`"retries":2`), "retries", "the fields here are name, queue"},
		{inSpec(`"name":"a","name":"SECRET"`), "name", "twice"},
		{inSpec(`"labels":{"a":"1","a":"2"}`), "labels.a", "twice"},
		{inSpec(`"priority":"SECRET"`), "priority", "whole number"},
		{inSpec(`"priority":3000000000`), "priority", "32 bits"},
		{inSpec(`"timeout":"SECRET"`), "timeout", "duration"},
		{inSpec(`"timeout":60`), "timeout", "duration"},
		{inSpec(`"timeout":"-1s"`), "timeout", "8784h"},
		{inSpec(`"startDeadline":"9000h"`), "startDeadline", "8784h"},
		{inSpec(`"notBefore":"SECRET"`), "notBefore", "zone"},
		{inSpec(`"notBefore":"9999-12-31T23:00:00-10:00"`), "notBefore", "2200"},
		{inSpec(`"name":"` + strings.Repeat("é", 254) + `"`), "name", "limit is 253"},
		{inSpec(`"name":"\u001b[2JSECRET"`), "name", "printable"},
		{inSpec(`"mutexKey":"a\nb"`), "mutexKey", "printable"},
		{inSpec(`"idempotencyKey":"SECRET\u0000"`), "idempotencyKey", "NUL"},
		{inSpec(`"queue":"SECRET"`), "queue", "lower-case"},
		{inSpec(`"start":"SECRET"`), "start", "placed, ready"},
		{inSpec(`"whenCutOff":"SECRET"`), "whenCutOff", "move, hold"},
		{inSpec(`"maxAttempts":0`), "maxAttempts", "1 to 1000"},
		{inSpec(`"maxInterruptions":-1`), "maxInterruptions", "0 to 1000"},
		{inSpec(`"labels":{"towline.io/a":""}`), `labels["towline.io/a"]`, "reserved"},
		{inSpec(`"clusterSelector":{"region":"SECRET SECRET"}`), "clusterSelector.region", "63"},
		{inSpec(`"clusterSelector":{"a b":"c"}`), `clusterSelector["a b"]`, "key"},
		{`{"pods":[` + smallPod + `,` + smallPod + `]}`, "pods[1].name", "earlier"},
		{strings.Replace(inSpec(`"name":""`), `"a"`, `"`+strings.Repeat("a", 31)+`"`, 1), "pods[0].name", "limit of 30"},
		{`{"pods":[{"name":"a"}]}`, podSpec + "containers", "at least 1"},
		{`{"pods":[{"name":"a","spec":{"containers":[{"name":"a"}]}}]}`, container + "image", "required"},
		{`{"pods":[` + strings.Repeat("{},", 300) + `{}]}`, "pods[256]", "limit of 256"},
		{inPodSpec(`"initContainers":[` + strings.Repeat("null,", 300) + `{}]`), podSpec + "initContainers[64]", "limit of 64"},
		{inPod(`"replicas":0`), "pods[0].replicas", "1 to 256"},
		{inPod(`"replicas":257`), "pods", "1 to 256"},
		{inPod(`"labels":{"towline.io/workload":"x"}`), `pods[0].labels["towline.io/workload"]`, "reserved"},
		{inPod(`"annotations":{"Towline.io/a":"x"}`), `pods[0].annotations["Towline.io/a"]`, "reserved"},
		{inPod(`"annotations":{"a\u0000":"x"}`), `pods[0].annotations["a\x00"]`, "NUL"},
		{inPod(`"annotations":{"a":"` + strings.Repeat("x", api.MaxAnnotationBytes) + `"}`), "pods[0].annotations", "limit"},
		{inPodSpec(`"restartPolicy":"OnFailure"`), podSpec + "restartPolicy", "maxAttempts"},
		{inPodSpec(`"nodeName":"SECRET"`), podSpec + "nodeName", "nodeSelector"},
		{inPodSpec(`"activeDeadlineSeconds":5`), podSpec + "activeDeadlineSeconds", "timeout"},
		{inPodSpec(`"ephemeralContainers":[{}]`), podSpec + "ephemeralContainers", "new pod"},
		{inPodSpec(`"priority":5`), podSpec + "priority", "priorityClassName"},
		{inPodSpec(`"terminationGracePeriodSeconds":-1`), podSpec + "terminationGracePeriodSeconds", "from 0"},
		{inPodSpec(`"tolerations":[{"key":"a","operator":"Exists","value":"SECRET"}]`), podSpec + "tolerations[0].value", "empty"},
		{inPodSpec(`"volumes":[{"name":"v"},{"name":"v"}]`), podSpec + "volumes[1].name", "earlier"},
		{inPodSpec(`"volumes":[{"name":"v","emptydir":{}}]`), podSpec + "volumes[0].emptydir", "emptyDir?"},
		{inPodSpec(`"initContainers":[{"name":"main","image":"i"}]`), container + "name", "earlier"},
		{inPodSpec(`"initContainers":[{"name":"b","image":"i","restartPolicy":"OnFailure"}]`), podSpec + "initContainers[0].restartPolicy", "sidecar"},
		{
			inPodSpec(`"affinity":{"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[{"matchExpressions":[{"key":"a","operator":"SECRET"}]}]}}}`),
			podSpec + "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms", "operator",
		},
		{inContainer(`"restartPolicy":"Always"`), container + "restartPolicy", "initContainers"},
		{inContainer(`"restartPolicy":"Never","restartPolicyRules":[{}]`), container + "restartPolicyRules", "maxAttempts"},
		{inContainer(`"command":"SECRET"`), container + "command", "a list"},
		{inContainer(`"args":["a","SECRET\u0000"]`), container + "args[1]", "NUL"},
		{inContainer(`"imagePullPolicy":"always"`), container + "imagePullPolicy", "Always"},
		{inContainer(`"ports":[{}]`), container + "ports[0].containerPort", "65535"},
		{inContainer(`"livenessProbe":{"tcpSocket":{"port":true}}`), container + "livenessProbe.tcpSocket.port", "number or a string"},
		{inContainer(`"volumeMounts":[{"name":"SECRET","mountPath":"/a"}]`), container + "volumeMounts[0].name", "volumes"},
		{inContainer(`"env":[{"name":"A","value":1}]`), container + "env[0].value", "quotes"},
		{inContainer(`"env":[{"name":"A=SECRET"}]`), container + "env[0].name", "'='"},
		{inContainer(`"env":[{"name":"TOWLINE_ATTEMPT"}]`), container + "env[0].name", "reserved"},
		{inContainer(`"env":[{"name":"TOWLINE_PEER_A"}]`), container + "env[0].name", "reserved"},
		{inContainer(`"env":[{"name":"A","value":"SECRET","valueFrom":{}}]`), container + "env[0].valueFrom", "together"},
		{inContainer(`"envFrom":[{}]`), container + "envFrom[0]", "secretRef"},
		{inContainer(`"resources":{"requests":{"cpu":2},"limits":{"cpu":"1500m"}}`), container + "resources.requests.cpu", "above its limit"},
		{inContainer(`"resources":{"limits":{"a.com/gpu":0.5}}`), container + `resources.limits["a.com/gpu"]`, "whole"},
		{requests(`"cpu":"SECRET"`), container + "resources.requests.cpu", "quantity"},
		{requests(`"cpu":"1e-999999999"`), container + "resources.requests.cpu", "quantity"},
		{requests(`"cpu":1e999999999`), container + "resources.requests.cpu", "quantity"},
		{requests(`"cpu":"1e99"`), container + "resources.requests.cpu", "limit"},
		{requests(`"cpu":null`), container + "resources.requests.cpu", "quantity"},
		{requests(`"cpu":-1`), container + "resources.requests.cpu", "negative"},
		{requests(`"memory":"1GB"`), container + "resources.requests.memory", "1Gi"},
		{requests(`"memory":"512m"`), container + "resources.requests.memory", "Mi means"},
		{requests(`"memory":"9Ei"`), container + "resources.requests.memory", "64Ti"},
		{requests(`"gpu":1`), container + "resources.requests.gpu", "nvidia.com/gpu"},
		{requests(`"nvidia.com/gpu":1`), container + `resources.requests["nvidia.com/gpu"]`, "equal limit"},
	}
	for _, c := range cases {
		t.Run(c.location+" "+c.message, func(t *testing.T) {
			_, err := api.DecodeSpec([]byte(c.body))
			problem := problemOf(t, err, http.StatusUnprocessableEntity)
			require.Len(t, problem.Errors, 1)
			require.Equal(t, c.location, problem.Errors[0].Location)
			require.Contains(t, problem.Errors[0].Message, c.message)
			require.NotContains(t, problem.Error(), "SECRET")

			_, err = api.DecodeBatch(batchOf(inSpec(`"name":"fine"`), c.body))
			problem = problemOf(t, err, http.StatusUnprocessableEntity)
			require.Equal(t, strings.TrimSuffix("items[1]."+c.location, ".body"), problem.Errors[0].Location)
			require.NotContains(t, problem.Error(), "SECRET")
		})
	}
}

func TestUnusualButValidWorkloadsAreAccepted(t *testing.T) {
	for _, body := range []string{
		"\uFEFF" + inSpec(`"name":"`+strings.Repeat("é", 253)+`"`),
		inSpec(`"name":"<b>Orders</b> 👩‍🔧 \\u0000","labels":null,"maxInterruptions":0`),
		inPod(`"replicas":256`),
		inPodSpec(`"initContainers":[{"name":"proxy","image":"i","restartPolicy":"Always"}],"priority":0`),
		inContainer(`"env":[{"name":"TOWLINE_SERVER","value":"a\nb"}]`),
		inContainer(`"resources":{"limits":{"nvidia.com/gpu":1,"memory":"1.1Gi","ephemeral-storage":"129e6"}}`),
		requests(`"cpu":0.25,"memory":0`),
	} {
		_, err := api.DecodeSpec([]byte(body))
		require.NoError(t, err, body)
	}
}

func TestWhatIsNotJSONGets400(t *testing.T) {
	for _, body := range []string{"", "pods: SECRET", `{"pods":[`, inSpec(`"name":"a"`) + "SECRET", inSpec("\"name\":\"\xff\""), inSpec(`"name":"\ud800"`)} {
		_, err := api.DecodeSpec([]byte(body))
		require.NotContains(t, problemOf(t, err, http.StatusBadRequest).Error(), "SECRET")
		_, err = api.DecodeBatch([]byte(`{"items":[` + body))
		require.Equal(t, http.StatusBadRequest, api.StatusOf(err))
	}
	_, err := api.DecodeSpec([]byte("{\n  queue: 1}"))
	require.ErrorContains(t, err, "line 2, column 3")
}

func TestSpecsThatMeanTheSameAreTheSame(t *testing.T) {
	short, err := api.DecodeSpec([]byte(inSpec(`"notBefore":"2030-01-01T10:00:00+01:00"`)))
	require.NoError(t, err)
	long, err := api.DecodeBatch(batchOf(`{"queue":"default","maxAttempts":1,"maxInterruptions":10,"start":"placed","notBefore":"2030-01-01T09:00:00Z",
		"pods":[{"name":"a","replicas":1,"spec":{"restartPolicy":"Never","containers":[{"name":"main","image":"i"}]}}]}`))
	require.NoError(t, err)
	require.Equal(t, long, []api.Spec{short})
	require.Empty(t, short.WhenCutOff, "the queue decides")
}

func TestLimitsAreStated(t *testing.T) {
	items := strings.Split(strings.Repeat(inSpec(`"name":"a"`)+"\n", api.MaxBatchItems)+inSpec(`"name":"a"`), "\n")
	specs, err := api.DecodeBatch(batchOf(items[1:]...))
	require.NoError(t, err)
	require.Len(t, specs, api.MaxBatchItems)
	_, err = api.DecodeBatch(batchOf(items...))
	require.ErrorContains(t, err, "items[1000]: is past the limit of 1000")
	_, err = api.DecodeBatch(batchOf())
	require.ErrorContains(t, err, "1 to 1000")

	huge := inContainer(`"args":["` + strings.Repeat("x", api.MaxSpecBytes) + `"]`)
	_, err = api.DecodeSpec([]byte(huge))
	require.ErrorContains(t, problemOf(t, err, http.StatusRequestEntityTooLarge), "1048576")
	_, err = api.DecodeBatch(batchOf(items[0], huge))
	require.ErrorContains(t, err, "items[1]: is larger than the limit of 1048576")

	_, err = api.DecodeSpec([]byte(inContainer(`"env":[` + strings.Repeat(`{},`, 499) + `{}]`)))
	problem := problemOf(t, err, http.StatusUnprocessableEntity)
	require.Len(t, problem.Errors, 20)
	require.Contains(t, problem.Detail, "20 of 500")
}

func TestValidateJudgesAGoValueAsTheServerWould(t *testing.T) {
	spec := api.Spec{Pods: []api.Pod{{Name: "a", Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "i"}}}}}}
	require.NoError(t, spec.Validate())
	require.Nil(t, spec.Pods[0].Replicas)
	spec.Pods[0].Spec.Containers[0].Args = []string{"\x00"}
	require.ErrorContains(t, spec.Validate(), "pods[0].spec.containers[0].args[0]: must not contain a NUL")
}

func tripletJSON() string {
	var pods []string
	for _, name := range []string{"source", "destination", "orchestrator"} {
		pods = append(pods, fmt.Sprintf(`{"name":%q,"labels":{"app":"sync"},"spec":{"containers":[{"name":"main","image":"example.com/%[1]s:1",
			"command":["/bin/%[1]s","--config","/etc/sync.json"],"env":[{"name":"CONNECTION","value":"42"},{"name":"STREAM","value":"orders"}],
			"resources":{"requests":{"cpu":"1","memory":"1Gi"},"limits":{"memory":"1Gi"}}}]}}`, name))
	}
	return `{"name":"orders-sync","clusterSelector":{"region":"eu"},"timeout":"2h","pods":[` + strings.Join(pods, ",") + `]}`
}

func FuzzAcceptedSpecSurvivesTheWire(f *testing.F) {
	f.Add([]byte(tripletJSON()))
	f.Add([]byte(inSpec(`"notBefore":"2030-01-01T10:00:00+01:00","startDeadline":"1.5h"`)))
	f.Fuzz(func(t *testing.T, data []byte) {
		spec, err := api.DecodeSpec(data)
		if err != nil {
			require.Contains(t, []int{400, 413, 422}, api.StatusOf(err))
			return
		}
		sent, err := json.Marshal(spec)
		require.NoError(t, err)
		_, err = api.DecodeSpec(sent)
		require.NoError(t, err)
	})
}

func BenchmarkDecodeTriplet(b *testing.B) {
	data := []byte(tripletJSON())
	b.SetBytes(int64(len(data)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := api.DecodeSpec(data); err != nil {
			b.Fatal(err)
		}
	}
}
