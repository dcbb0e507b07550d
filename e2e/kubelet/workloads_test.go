//go:build containers && linux

package kubelet

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admission "k8s.io/api/admission/v1"
	registration "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/towline/towline/controlplane/api"
)

type testCase struct {
	name string
	run  func(*testing.T, *cluster, *witness)
}

// TestKubelets is one test so that its cases share the clusters.
func TestKubelets(t *testing.T) {
	clusters := startClusters(t)
	onBoth := func(stage string, cases ...testCase) {
		t.Run(stage, func(t *testing.T) {
			for _, test := range cases {
				for _, c := range clusters {
					t.Run(test.name+"/"+c.name, func(t *testing.T) {
						t.Parallel()
						test.run(t, c, newWitness(t))
					})
				}
			}
		})
	}
	t.Run("doctor passes in the agent's pod", func(t *testing.T) { doctorPassesInTheAgentsPod(t, clusters[0]) })
	onBoth("workloads",
		testCase{"a bad image is named", badImageIsNamed},
		testCase{"a missing Secret volume is named", missingSecretVolumeIsNamed},
		testCase{"a triplet passes data", tripletPassesData},
		testCase{"nothing starts while a sibling is unplaced", nothingStartsWhileASiblingIsUnplaced},
		testCase{"a failing member stops the rest", failingMemberStopsTheRest},
		testCase{"a missing program fails its workload", missingProgramFails},
		testCase{"an injected sidecar is neither held nor waited for", injectedSidecarIsNeitherHeldNorWaitedFor},
		testCase{"a cancel stops containers gracefully", cancelStopsGracefully},
		testCase{"a cancel of held pods runs nothing", cancelOfHeldPodsRunsNothing},
		testCase{"a deleted pod is an interruption", deletedPodIsAnInterruption},
		testCase{"a grace period that has begun is not shortened", gracePeriodIsNotShortened},
		testCase{"a privileged pod is refused", privilegedPodIsRefused},
	)
	t.Run("both report alike", func(t *testing.T) { bothReportAlike(t, clusters[0], clusters[1]) })
	onBoth("upgrade", testCase{"workloads carry on", workloadsCarryOnThroughAnUpgrade})
	onBoth("uninstall", testCase{"nothing is left stuck", uninstallLeavesNothingStuck})
}

// stopsGracefully is a script that takes a moment to stop, and then claims success.
const stopsGracefully = `trap 'busybox sleep 3; say stopped; exit 0' TERM; say started; forever`

func group(pods ...api.Pod) api.Spec { return api.Spec{Pods: pods} }

// unplaceable makes a member wait until the node gets a label.
func unplaceable(pod api.Pod, label string) api.Pod {
	pod.Spec.NodeSelector = map[string]string{label: "true"}
	return pod
}

func memberOf(t *testing.T, workload api.Workload, name string) api.Member {
	members := workload.Attempts[0].Members
	at := slices.IndexFunc(members, func(m api.Member) bool { return m.Name == name })
	require.GreaterOrEqual(t, at, 0, "no member %s in %v", name, members)
	return members[at]
}

func tripletPassesData(t *testing.T, c *cluster, w *witness) {
	const fetch = `fetch() { until busybox wget -q -Y off -O "$2" "http://$1:8080/$2"; do busybox sleep 0.2; done; }
`
	spec := group(
		w.member("source", `busybox seq 100000 >rows; busybox httpd -f -p $TOWLINE_PEER_SOURCE:8080 & pause`),
		w.member("destination", fetch+`fetch $TOWLINE_PEER_SOURCE rows; busybox md5sum <rows >sum; busybox httpd -f -p $TOWLINE_PEER_DESTINATION:8080 & pause`),
		w.member("orchestrator", fetch+`fetch $TOWLINE_PEER_DESTINATION sum; result "$(busybox head -c 32 sum)"; say done`),
	)
	spec.Start = api.StartReady

	id := c.submit(t, spec)
	w.await(t, "orchestrator done")
	w.proceed()

	workload := c.requireEnd(t, id, api.Succeeded, api.ReasonCompleted)
	const sumOfRows = "dea9193b768319cbb4ff1a137ac03113"
	require.Equal(t, sumOfRows, memberOf(t, workload, "orchestrator").Message)
	c.awaitTidy(t, id)
	require.Empty(t, c.members(t, id))
}

func nothingStartsWhileASiblingIsUnplaced(t *testing.T, c *cluster, w *witness) {
	withInit, withSidecar := w.member("with-init", "say main"), w.member("with-sidecar", "pause; say main")
	withInit.Spec.InitContainers = []corev1.Container{w.container("init", "say init")}
	withSidecar.Spec.InitContainers = []corev1.Container{w.container("sidecar", "trap 'exit 1' TERM; say sidecar; forever")}
	withSidecar.Spec.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)

	id := c.submit(t, group(w.member("plain", "say main"), withInit, withSidecar, unplaceable(w.member("late", "say main"), "late")))
	c.awaitHeld(t, id, 3)
	require.Empty(t, w.said())

	c.labelNode(t, "late")
	w.await(t, "plain main", "with-init init", "with-init main", "with-sidecar sidecar", "late main")
	w.proceed()
	c.requireEnd(t, id, api.Succeeded, api.ReasonCompleted)
	require.Len(t, w.said(), 6)
	c.awaitTidy(t, id)
}

func failingMemberStopsTheRest(t *testing.T, c *cluster, w *witness) {
	id := c.submit(t, group(w.member("source", "pause; echo the last words; result 'bad row'; exit 3"), w.member("destination", stopsGracefully)))
	w.await(t, "destination started")

	w.proceed()

	workload := c.requireEnd(t, id, api.Failed, api.ReasonMemberFailed)
	require.Contains(t, w.said(), "destination stopped", "the end is reported only once all have stopped")
	source := memberOf(t, workload, "source")
	require.Equal(t, new(int32(3)), source.ExitCode)
	require.Equal(t, "bad row", source.Message)
	require.Equal(t, "the last words\n", source.LogTail)
	c.awaitTidy(t, id)
	require.Len(t, c.members(t, id), 1, "the failed pod stays")
}

func missingProgramFails(t *testing.T, c *cluster, w *witness) {
	source := w.member("source", "")
	source.Spec.Containers[0].Command = []string{"no-such-program"}

	workload := c.requireEnd(t, c.submit(t, group(source)), api.Failed, api.ReasonMemberFailed)

	member := memberOf(t, workload, "source")
	require.Contains(t, member.Message, "no-such-program")
	require.Zero(t, member.StartedAt)
}

func badImageIsNamed(t *testing.T, c *cluster, w *witness) {
	with := func(image string) string {
		spec := group(w.member("source", "say started"), w.member("destination", "say started"))
		spec.Start, spec.Pods[1].Spec.Containers[0].Image = api.StartReady, image
		return c.submit(t, spec)
	}
	image := absentImage(t)
	absent, malformed := with(image), with("example.com/Sink::1")

	require.Contains(t, c.requireEnd(t, malformed, api.Failed, api.ReasonInvalidImage).Message, "example.com/Sink::1")
	message := c.requireEnd(t, absent, api.Failed, api.ReasonImagePullFailed).Message
	require.Contains(t, message, image)
	require.Contains(t, message, "not found")
	require.Empty(t, w.said())
	c.awaitTidy(t, absent)
	c.awaitTidy(t, malformed)
}

func withSecretVolume(spec *corev1.PodSpec, secret string) {
	spec.Volumes = []corev1.Volume{{Name: "keys", Secret: &corev1.SecretVolumeSource{SecretName: secret}}}
	spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "keys", MountPath: "/keys"}}
}

func missingSecretVolumeIsNamed(t *testing.T, c *cluster, w *witness) {
	var ids []string
	for _, start := range []api.StartMode{api.StartPlaced, api.StartReady} {
		spec := group(w.member("source", "say started"))
		spec.Start = start
		withSecretVolume(&spec.Pods[0].Spec, "db-password")
		ids = append(ids, c.submit(t, spec))
	}

	for _, id := range ids {
		require.Contains(t, c.requireEnd(t, id, api.Failed, api.ReasonConfigError).Message, `secret "db-password" not found`)
		c.awaitTidy(t, id)
	}
	require.Empty(t, w.said())
}

func injectedSidecarIsNeitherHeldNorWaitedFor(t *testing.T, c *cluster, w *witness) {
	meshed := w.member("meshed", "say started")
	meshed.Labels = inject(t, c, w.container("proxy", "trap 'say stopped; exit 1' TERM; say started; forever"))

	id := c.submit(t, group(meshed, unplaceable(w.member("late", "say started"), "meshed")))
	c.awaitHeld(t, id, 1)
	w.await(t, "injected started")

	c.labelNode(t, "meshed")
	c.requireEnd(t, id, api.Succeeded, api.ReasonCompleted)
	w.await(t, "injected started", "meshed started", "late started", "injected stopped")
	c.awaitTidy(t, id)
}

// inject has a webhook add a container to pods with the labels that it returns.
func inject(t *testing.T, c *cluster, container corev1.Container) map[string]string {
	labels := map[string]string{"mesh": "true"}
	value, err := json.Marshal(container)
	require.NoError(t, err)
	patch := []byte(`[{"op": "add", "path": "/spec/containers/-", "value": ` + string(value) + `}]`)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admission.AdmissionReview
		if assert.NoError(t, json.NewDecoder(r.Body).Decode(&review)) {
			review.Response = &admission.AdmissionResponse{UID: review.Request.UID, Allowed: true, Patch: patch, PatchType: new(admission.PatchTypeJSONPatch)}
			assert.NoError(t, json.NewEncoder(w).Encode(review))
		}
	}))
	t.Cleanup(server.Close)
	_, err = c.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(t.Context(), &registration.MutatingWebhookConfiguration{
		GenerateName: "mesh-",
		Webhooks: []registration.MutatingWebhook{{
			Name: "mesh.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registration.SideEffectClassNone),
			ObjectSelector: &metav1.LabelSelector{MatchLabels: labels},
			ClientConfig: registration.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []registration.RuleWithOperations{{
				Operations: []registration.OperationType{registration.Create},
				APIGroups:  []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"},
			}},
		}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	eventually(t, func(collect *assert.CollectT) {
		pod, err := c.Client.CoreV1().Pods(workNamespace).Create(t.Context(), &corev1.Pod{
			Name: "trial", Labels: labels,
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: busyboxImage}}},
		}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		require.NoError(collect, err)
		require.Len(collect, pod.Spec.Containers, 2)
	})
	return labels
}

func cancelStopsGracefully(t *testing.T, c *cluster, w *witness) {
	stubborn := w.member("stubborn", "trap '' TERM; say started; forever")
	stubborn.Spec.TerminationGracePeriodSeconds = new(int64(2))
	id := c.submit(t, group(w.member("polite", stopsGracefully), stubborn))
	w.await(t, "polite started", "stubborn started")

	_, err := c.towline.Cancel(t.Context(), id)
	require.NoError(t, err)

	workload := c.requireEnd(t, id, api.Cancelled, api.ReasonCancelled)
	require.Contains(t, w.said(), "polite stopped", "the end is reported only once all have stopped")
	require.Equal(t, new(int32(0)), memberOf(t, workload, "polite").ExitCode)
	require.Equal(t, new(int32(137)), memberOf(t, workload, "stubborn").ExitCode)
	c.awaitTidy(t, id)
}

func cancelOfHeldPodsRunsNothing(t *testing.T, c *cluster, w *witness) {
	id := c.submit(t, group(w.member("held", "say started"), unplaceable(w.member("late", "say started"), "never")))
	c.awaitHeld(t, id, 1)

	_, err := c.towline.Cancel(t.Context(), id)
	require.NoError(t, err)

	c.towline.WaitFor(t, id, api.Cancelled)
	c.awaitTidy(t, id)
	require.Empty(t, c.members(t, id))
	require.Empty(t, w.said())
}

func deletedPodIsAnInterruption(t *testing.T, c *cluster, w *witness) {
	id := c.submit(t, group(w.member("source", `trap 'busybox sleep 3; say stopped; exit 0' TERM; say started; pause`)))
	w.await(t, "source started")

	require.NoError(t, c.Client.CoreV1().Pods(workNamespace).Delete(t.Context(), c.members(t, id)[0].Name, metav1.DeleteOptions{}))

	w.await(t, "source started", "source stopped", "source started")
	require.Equal(t, "source stopped", w.said()[1], "one attempt at a time")
	w.proceed()
	attempts := c.towline.WaitFor(t, id, api.Succeeded).Attempts
	require.Len(t, attempts, 2)
	require.Equal(t, api.ReasonPodDeleted, attempts[0].Reason, "its exit code of 0 was no success")
}

func privilegedPodIsRefused(t *testing.T, c *cluster, w *witness) {
	privileged := w.member("privileged", "say started")
	privileged.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{Privileged: new(true)}

	id := c.submit(t, group(w.member("plain", "say started"), privileged))

	require.Contains(t, c.requireEnd(t, id, api.Failed, api.ReasonCreateDenied).Message, `violates PodSecurity "baseline`)
	c.awaitTidy(t, id)
	require.Empty(t, w.said())
}
