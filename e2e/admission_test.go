package e2e

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	admission "k8s.io/api/admission/v1"
	registration "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/e2e/rig"
)

type webhook struct {
	down   atomic.Bool
	calls  atomic.Int64
	remove func()
}

// admit puts a real admission webhook in front of the workloads' pods, and waits until it is called.
func admit(t *testing.T, c *rig.Cluster, decide func(*corev1.Pod) (patch, denial string)) *webhook {
	t.Helper()
	hook := &webhook{}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hook.calls.Add(1)
		var review admission.AdmissionReview
		var pod corev1.Pod
		if hook.down.Load() || json.NewDecoder(r.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &pod) != nil {
			panic(http.ErrAbortHandler)
		}
		patch, denial := decide(&pod)
		review.Response = &admission.AdmissionResponse{UID: review.Request.UID, Allowed: denial == "", Result: &metav1.Status{Message: denial}}
		if patch != "" {
			review.Response.Patch, review.Response.PatchType = []byte(patch), new(admission.PatchTypeJSONPatch)
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	t.Cleanup(server.Close)

	hooks := c.Client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	_, err := hooks.Create(t.Context(), &registration.MutatingWebhookConfiguration{
		Name: c.Namespace,
		Webhooks: []registration.MutatingWebhook{{
			Name: "policy.example.com", SideEffects: new(registration.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: c.Namespace}},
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
	called := func() bool {
		before := hook.calls.Load()
		_, _ = c.Client.CoreV1().Pods(c.Namespace).Create(t.Context(), rig.Stranger("1", kubelet.Script{}), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return hook.calls.Load() > before
	}
	rig.Until(t, "the webhook is called", called)
	hook.remove = func() {
		require.NoError(t, hooks.Delete(context.Background(), c.Namespace, metav1.DeleteOptions{}))
		rig.Until(t, "the webhook is gone", func() bool { return !called() })
	}
	return hook
}

func TestAWebhooksDenialFailsOnceAndItsOutageCostsNothing(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 2)
	hook := admit(t, c, func(pod *corev1.Pod) (patch, denial string) {
		if pod.Labels["team"] == "unknown" {
			denial = "no such team"
		}
		return "", denial
	})
	c.StartAgent()
	spec := rig.Triplet(0)
	spec.Pods[1].Labels = map[string]string{"team": "unknown"}

	denied := r.AwaitState(r.Run(spec), api.Failed)
	require.Len(t, denied.Attempts, 1)
	require.Equal(t, api.ReasonCreateDenied, denied.Reason)
	require.Contains(t, denied.Message, "no such team")
	requireNothingRan(t, c, denied.ID)
	c.AwaitClean()

	hook.down.Store(true)
	before := hook.calls.Load()
	id := r.Run(rig.Triplet(0))
	r.AwaitWorkload(id, "says why it waits", func(w api.Workload) bool { return strings.Contains(w.Message, "failed calling webhook") })
	rig.Until(t, "creates have been retried", func() bool { return hook.calls.Load() > before+9 })
	hook.down.Store(false)
	r.AwaitFirstTry(id)
}

func TestAnInjectedSidecarChangesNoResult(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 1)
	sidecar, err := json.Marshal(kubelet.Script{Duration: rig.Forever, TermExitCode: new(1)}.Container("proxy"))
	require.NoError(t, err)
	admit(t, c, func(*corev1.Pod) (patch, denial string) {
		return `[{"op": "add", "path": "/spec/containers/0", "value": ` + string(sidecar) + `}]`, ""
	})
	c.StartAgent()
	withOwnSidecar := rig.Triplet(0)
	own := kubelet.Script{Duration: rig.Forever}.Container("own")
	own.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	withOwnSidecar.Pods[0].Spec.InitContainers = []corev1.Container{own}

	r.AwaitFirstTry(r.Run(rig.Triplet(0)), r.Run(withOwnSidecar)) // the second needs the first one's room

	c.AwaitClean()
	c.AwaitRunning("", 0)
}

func setQuota(t *testing.T, c *rig.Cluster, name corev1.ResourceName, hard string) {
	t.Helper()
	quotas := c.Client.CoreV1().ResourceQuotas(c.Namespace)
	_, err := quotas.Create(t.Context(), &corev1.ResourceQuota{
		Name: "limit",
		Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{name: resource.MustParse(hard)}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	rig.Until(t, "the quota is in force", func() bool {
		quota, err := quotas.Get(t.Context(), "limit", metav1.GetOptions{})
		return err == nil && len(quota.Status.Used) > 0
	})
}

func TestAQuotaIsLackOfRoom(t *testing.T) {
	t.Parallel()
	for name, confine := range map[string]bool{"read": false, "met only as refusals": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, c := oneCluster(t, 3)
			r.Scale(c, api.ScalerSettings{Min: new(5)})
			setQuota(t, c, corev1.ResourcePods, "4")
			if confine {
				c.ConfineToNamespace()
			}
			spec := rig.Triplet(500 * time.Millisecond)
			spec.MaxInterruptions = new(int32(0))
			ids := r.RunMany(2, spec)
			c.StartAgent()

			r.AwaitFirstTry(ids...)
			c.AwaitClean()
		})
	}
}

func TestRoomIsBookedAsKubernetesAdmitsIt(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{})
	c := r.Clusters[0]
	c.Nodes(1, "6")
	one := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
	_, err := c.Client.CoreV1().LimitRanges(c.Namespace).Create(t.Context(), &corev1.LimitRange{
		Name: "defaults",
		Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, DefaultRequest: one}}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	spec := rig.Triplet(rig.Forever)
	spec.Pods[0].Spec.Containers[0].Resources = corev1.ResourceRequirements{}
	spec.Pods[1].Spec.Containers[0].Resources = corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("3")}}
	sidecar := kubelet.Script{Duration: rig.Forever}.Container("sidecar")
	sidecar.RestartPolicy, sidecar.Resources.Requests = new(corev1.ContainerRestartPolicyAlways), one
	spec.Pods[2].Spec.InitContainers = []corev1.Container{sidecar}
	r.Run(spec)
	c.StartAgent()

	c.AwaitRunning("", 4)
	r.AwaitCluster(c, "has booked 1, 3 and 2 CPUs", func(c api.Cluster) bool { return c.Running == 1 && c.Report.FreeMilliCPU == 0 })
}

func isPodCreate(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/pods")
}

func refuse(w http.ResponseWriter, code int, reason metav1.StatusReason) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(metav1.Status{
		Kind: "Status", APIVersion: "v1", Status: metav1.StatusFailure, Code: int32(code), Reason: reason,
	})
}

func TestCreatesAreRepeatedUntilThereIsExactlyOnePod(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 1)
	var mu sync.Mutex
	var tries []time.Time
	c.ProxyKubernetes().Tamper(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !isPodCreate(r) {
			next.ServeHTTP(w, r)
			return
		}
		mu.Lock()
		tries = append(tries, time.Now())
		try := len(tries)
		mu.Unlock()
		switch try {
		case 1:
			refuse(w, http.StatusConflict, metav1.StatusReasonConflict)
		case 2:
			w.Header().Set("Retry-After", "2")
			refuse(w, http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests)
		case 4:
			rig.DropReply(w, r, next)
		default: // stored, and answered with an error all the same
			next.ServeHTTP(httptest.NewRecorder(), r)
			refuse(w, http.StatusInternalServerError, metav1.StatusReasonInternalError)
		}
	})
	c.StartAgent()

	for range 2 {
		id := r.Run(rig.Single("1", 0))
		r.AwaitFirstTry(id)
		require.Len(t, c.Runs(id), 1)
	}
	mu.Lock()
	defer mu.Unlock()
	require.GreaterOrEqual(t, tries[2].Sub(tries[1]), 2*time.Second)
}

func TestACancelBetweenCreatesLeavesNothing(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 1)
	var creates atomic.Int64
	proceed := make(chan struct{})
	c.ProxyKubernetes().Tamper(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if isPodCreate(r) && creates.Add(1) > 1 {
			select {
			case <-proceed:
			case <-t.Context().Done():
			}
		}
		next.ServeHTTP(w, r)
	})
	c.StartAgent()
	id := r.Run(rig.Triplet(0))
	rig.Until(t, "the first pod is admitted", func() bool { return len(c.Runs(id)) == 1 })

	_, err := r.Cancel(t.Context(), id)
	require.NoError(t, err)
	close(proceed)

	r.AwaitState(id, api.Cancelled)
	requireNothingRan(t, c, id)
	c.AwaitClean()
}

// mutableWatch passes a watch's events on until it is muted, and then stays open in silence.
type mutableWatch struct {
	http.ResponseWriter
	muted func() bool
}

func (w mutableWatch) Write(p []byte) (int, error) {
	if w.muted() {
		return len(p), nil
	}
	return w.ResponseWriter.Write(p)
}

func (w mutableWatch) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestAResultOutlivesAWatchThatGoesSilentAndExpires(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 1)
	var era, expired, lists atomic.Int64
	c.ProxyKubernetes().Tamper(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		ours := r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, c.Namespace+"/pods")
		resumes := r.URL.Query().Has("watch") && !r.URL.Query().Has("sendInitialEvents")
		opened := era.Load()
		switch {
		case !ours:
			next.ServeHTTP(w, r)
		case opened > 0 && resumes && lists.Load() == 0:
			expired.Add(1)
			refuse(w, http.StatusGone, metav1.StatusReasonExpired)
		default:
			lists.Add(opened)
			next.ServeHTTP(mutableWatch{w, func() bool { return era.Load() != opened }}, r)
		}
	})
	c.StartAgent()
	id := r.Run(rig.Triplet(rig.Forever))
	c.AwaitRunning(id, 3)

	era.Add(1)
	c.Finish(id)

	r.AwaitFirstTry(id)
	require.LessOrEqual(t, expired.Load(), int64(1), "it does not ask again for a version that has expired")
}
