package e2e

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/e2e/rig"
)

func needSecret(pod *api.Pod, name string) {
	c := &pod.Spec.Containers[0]
	c.EnvFrom = append(c.EnvFrom, corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{Name: name}})
}

func needSecretKey(pod *api.Pod, name string) {
	c := &pod.Spec.Containers[0]
	c.Env = append(c.Env, corev1.EnvVar{Name: "PASSWORD", ValueFrom: &corev1.EnvVarSource{
		SecretKeyRef: &corev1.SecretKeySelector{Name: name, Key: "password"},
	}})
}

func needSecretVolume(pod *api.Pod, name string) {
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", Secret: &corev1.SecretVolumeSource{SecretName: name}}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
}

func needClaim(pod *api.Pod, name string) {
	pod.Spec.Volumes = []corev1.Volume{{Name: "data",
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}
}

func TestAThrottledPullIsToldFromABadImage(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 3)
	c.Kubelet.SetTiming(kubelet.Timing{Retry: 300 * time.Millisecond})
	c.Kubelet.SetPuller(func(pull kubelet.Pull) (time.Duration, error) {
		switch {
		case strings.HasSuffix(pull.Image, ":absent"):
			return 0, errors.New("manifest unknown")
		case strings.HasSuffix(pull.Image, ":popular") && pull.Failures < 2:
			return 0, errors.New("429 Too Many Requests")
		}
		return 0, nil
	})
	const grace = 10 * time.Second
	c.StartAgent("--start-grace", grace.String())
	with := func(image string) api.Spec {
		spec := rig.Triplet(0)
		spec.Pods[1].Spec.Containers[0].Image = image
		return spec
	}

	absent, throttled := r.Run(with("example.com/sink:absent")), r.Run(with("example.com/sink:popular"))

	malformed := r.AwaitState(r.Run(with("example.com/Sink::1")), api.Failed)
	require.Equal(t, api.ReasonInvalidImage, malformed.Reason)
	require.False(t, r.AwaitWorkload(absent, "exists", func(api.Workload) bool { return true }).State.Final(), "that took no grace")
	r.AwaitFirstTry(throttled)
	w := r.AwaitState(absent, api.Failed)
	require.Equal(t, api.ReasonImagePullFailed, w.Reason)
	require.Contains(t, w.Message, "example.com/sink:absent")
	require.Contains(t, w.Message, "manifest unknown")
	require.GreaterOrEqual(t, w.EndedAt.Sub(w.SubmittedAt), grace)
}

func TestAMissingSecretFailsAfterAGraceAndIsNamed(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 5)
	c.StartAgent("--start-grace", "2s")
	var ids []string
	for _, start := range []api.StartMode{api.StartPlaced, api.StartReady} {
		for _, need := range []func(*api.Pod, string){needSecret, needSecretKey, needSecretVolume} {
			spec := rig.Triplet(rig.Forever)
			spec.Start = start
			need(&spec.Pods[0], "db-password")
			ids = append(ids, r.Run(spec))
		}
	}

	for _, id := range ids {
		w := r.AwaitState(id, api.Failed)
		require.Equal(t, api.ReasonConfigError, w.Reason)
		require.Contains(t, w.Message, "db-password")
	}
	c.AwaitClean()
}

func TestASecretThatComesWithinTheGraceLetsTheSameAttemptRun(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 2)
	c.Kubelet.SetTiming(kubelet.Timing{Retry: 500 * time.Millisecond})
	c.StartAgent()
	var ids []string
	for _, need := range []func(*api.Pod, string){needSecret, needSecretVolume} {
		spec := rig.Triplet(0)
		spec.Start = api.StartReady
		need(&spec.Pods[0], "late")
		id := r.Run(spec)
		r.AwaitWorkload(id, "says what it lacks", func(w api.Workload) bool { return strings.Contains(w.Message, `"late" not found`) })
		requireNothingRan(t, c, id)
		ids = append(ids, id)
	}

	_, err := c.Client.CoreV1().Secrets(c.Namespace).Create(t.Context(), &corev1.Secret{Name: "late"}, metav1.CreateOptions{})
	require.NoError(t, err)

	r.AwaitFirstTry(ids...)
	require.Len(t, r.Seen(), 2)
}

func TestWorkThatCanNeverStartIsNotBackpressure(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 9)
	var bad []string
	for range 5 {
		noSecret, noAccount := rig.Triplet(0), rig.Triplet(0)
		needSecret(&noSecret.Pods[0], "absent")
		noAccount.Pods[2].Spec.ServiceAccountName = "absent"
		bad = append(bad, r.Run(noSecret), r.Run(noAccount))
	}
	good := r.Run(rig.Triplet(0))
	c.StartAgent("--start-grace", "3s")

	r.AwaitFirstTry(good)
	for i, id := range bad {
		w := r.AwaitWorkload(id, "has ended", func(w api.Workload) bool {
			cluster := r.AwaitCluster(c, "answers", func(api.Cluster) bool { return true })
			require.Zero(t, cluster.Report.PendingPods)
			require.Equal(t, api.ClusterReady, cluster.State)
			return w.State.Final()
		})
		require.Equal(t, []api.Reason{api.ReasonConfigError, api.ReasonCreateDenied}[i%2], w.Reason, w.Message)
	}
}

func TestWhatOneClusterLacksIsTriedInTheOthers(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{Clusters: 2})
	lacking, having := r.Clusters[0], r.Clusters[1]
	_, err := having.ServiceAccount(t.Context(), having.Namespace, "loader")
	require.NoError(t, err)
	lacking.Nodes(2, "4")
	having.Nodes(2, "4")
	r.Scale(having, api.ScalerSettings{Max: new(1)})
	having.StartAgent()
	blocker := r.Run(rig.Single("1", rig.Forever))
	having.AwaitRunning(blocker, 1)
	lacking.StartAgent()
	needsAccount, needsVolume := rig.Triplet(0), rig.Triplet(0)
	needsAccount.Pods[1].Spec.ServiceAccountName = "loader"
	needClaim(&needsVolume.Pods[1], "nowhere")

	moved, hopeless := r.Run(needsAccount), r.Run(needsVolume)
	requireEnded(t, awaitEnd(r, moved, 1), api.OutcomeRefused, api.ReasonCreateDenied)
	requireEnded(t, awaitEnd(r, hopeless, 1), api.OutcomeRefused, api.ReasonConfigError)
	having.Finish(blocker)

	require.Equal(t, having.Name, r.AwaitState(moved, api.Succeeded).Cluster)
	w := r.AwaitState(hopeless, api.Failed)
	require.Len(t, w.Attempts, 2)
	require.Contains(t, w.Message, `"nowhere" not found`)
}

func TestAClusterThatFailsEverythingStopsClaiming(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 2)
	deny := admit(t, c, func(*corev1.Pod) (patch, denial string) { return "", "the cluster is closed" })
	c.StartAgent()

	ids := r.RunMany(80, rig.Single("1", 0))

	suspended := r.AwaitCluster(c, "is suspended", func(c api.Cluster) bool { return c.State == api.ClusterSuspended })
	require.Contains(t, suspended.Message, "the cluster is closed")
	deny.remove()
	_, err := r.ResumeCluster(t.Context(), c.Name)
	require.NoError(t, err)
	succeeded := 0
	for _, id := range ids {
		if r.AwaitWorkload(id, "has ended", func(w api.Workload) bool { return w.State.Final() }).State == api.Succeeded {
			succeeded++
		}
	}
	require.GreaterOrEqual(t, succeeded, 40)
}
