package kubelet_test

import (
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/towline/towline/deploy/local/kubelet"
)

const held = "CreateContainerConfigError"

func TestAPromptlyReleasedPodCostsThreeStatusWrites(t *testing.T) {
	b := setup(t)
	b.Kubelet.SetTiming(kubelet.Timing{Setup: time.Hour})
	before, err := b.pods.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)

	b.bind(pod("a", heldBy("go", idles.Container("main"))))
	b.awaitStates("a", "ContainerCreating")
	require.Zero(t, b.runs("a")[0].Started)
	b.createConfigMap("go", nil)
	b.awaitStates("a", "Running")
	require.NoError(t, b.Kubelet.Finish(b.Namespace, "a", "", kubelet.Exit{}))
	b.awaitStates("a", "Completed")

	changes, err := b.pods.Watch(t.Context(), metav1.ListOptions{ResourceVersion: before.ResourceVersion})
	require.NoError(t, err)
	defer changes.Stop()
	require.Empty(t, states((<-changes.ResultChan()).Object.(*corev1.Pod)))
	for _, want := range []corev1.PodPhase{corev1.PodPending, corev1.PodRunning, corev1.PodSucceeded} {
		require.Equal(t, want, (<-changes.ResultChan()).Object.(*corev1.Pod).Status.Phase)
	}
	run := b.runs("a")[0]
	require.IsIncreasing(t, []time.Time{run.Admitted, run.Started, run.Stopped, run.Vacated})
	require.Equal(t, b.node, run.Node)
}

func TestAPodThatShowsTheErrorStartsOnlyWhenUpdated(t *testing.T) {
	b := setup(t)
	b.create(pod("a", heldBy("go", idles.Container("main"))), pod("b", heldBy("go", idles.Container("main"))))
	first, second := b.awaitStates("a", held).Status, b.awaitStates("b", held).Status
	require.Equal(t, corev1.PodPending, first.Phase)
	require.Equal(t, `configmap "go" not found`, first.ContainerStatuses[0].State.Waiting.Message)
	require.NotEmpty(t, first.PodIP)
	if runtime.GOOS == "linux" {
		require.NotEqual(t, first.PodIP, second.PodIP)
	}

	b.createConfigMap("go", nil)
	b.annotate("a")
	b.awaitStates("a", "Running")
	b.settle("later")
	require.NotZero(t, b.runs("b")[0].Admitted)
	require.Zero(t, b.runs("b")[0].Started)
}

func TestAHeldPodRetriesByItself(t *testing.T) {
	b := setup(t)
	b.Kubelet.SetTiming(kubelet.Timing{Setup: time.Millisecond, Retry: 50 * time.Millisecond})
	main := idles.Container("main")
	main.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: named("key")}}}
	b.create(pod("a", heldBy("go", main)))
	awaitMessage := func(want string) {
		b.await("a", func(c *assert.CollectT, pod *corev1.Pod) {
			require.Equal(c, []string{held}, states(pod))
			require.Equal(c, want, pod.Status.ContainerStatuses[0].State.Waiting.Message)
		})
	}
	awaitMessage(`secret "key" not found`)
	b.createSecret("key", nil)
	awaitMessage(`configmap "go" not found`)
	b.createConfigMap("go", nil)
	b.awaitStates("a", "Running")
}

func TestAnInjectedContainerRunsUnlessAnInitContainerIsHeld(t *testing.T) {
	b := setup(t)
	plain := pod("plain", heldBy("go", idles.Container("main")), idles.Container("injected"))
	withInit := pod("init", corev1.Container{Name: "main", Image: "NOT VALID"}, idles.Container("injected"))
	withInit.Spec.InitContainers = []corev1.Container{heldBy("go", kubelet.Script{}.Container("first")), kubelet.Script{}.Container("second")}
	b.create(plain, withInit)
	require.Equal(t, corev1.PodPending, b.awaitStates("plain", held, "Running").Status.Phase)
	b.awaitStates("init", held, "PodInitializing", "PodInitializing", "PodInitializing")

	b.createConfigMap("go", nil)
	b.annotate("init")
	b.awaitStates("init", "Completed", "Completed", "InvalidImageName", "Running")
	runs := b.runs("init")
	require.IsIncreasing(t, []time.Time{runs[0].Stopped, runs[1].Started, runs[1].Stopped, runs[3].Started})
}

func TestAMissingVolumeShowsOnlyAsAnEvent(t *testing.T) {
	b := setup(t)
	b.Kubelet.SetTiming(kubelet.Timing{Setup: 20 * time.Millisecond})
	a := pod("a", idles.Container("main"))
	a.Spec.Volumes = []corev1.Volume{
		{Name: "extra", ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: named("none"), Optional: new(true)}},
		{Name: "keys", Secret: &corev1.SecretVolumeSource{SecretName: "key"}},
	}
	b.create(a)
	require.Equal(t, `MountVolume.SetUp failed for volume "keys" : secret "key" not found`, b.awaitEvent("a", "FailedMount"))
	require.Empty(t, b.awaitStates("a", "ContainerCreating").Status.PodIP)
	b.createSecret("key", nil)
	b.awaitStates("a", "Running")
}

func TestAFailedPullBacksOffAndIsTriedAgain(t *testing.T) {
	b := setup(t)
	b.Kubelet.SetPuller(func(pull kubelet.Pull) (time.Duration, error) {
		if pull.Pod.Name == "slow" {
			return time.Hour, nil
		}
		return 0, errors.New("429 Too Many Requests")
	})
	b.create(pod("slow", idles.Container("main")), pod("refused", idles.Container("main")))
	require.Equal(t, "429 Too Many Requests", b.awaitStates("refused", "ErrImagePull").Status.ContainerStatuses[0].State.Waiting.Message)
	require.Contains(t, b.awaitEvent("refused", "Failed"), "429")
	b.awaitStates("slow", "ContainerCreating")

	b.Kubelet.SetTiming(kubelet.Timing{Retry: 100 * time.Millisecond})
	b.create(pod("throttled", idles.Container("main")))
	b.awaitStates("throttled", "ImagePullBackOff")
	b.Kubelet.SetPuller(nil)
	b.awaitStates("throttled", "Running")
}

func TestAdmissionRejectsWhatDoesNotFit(t *testing.T) {
	b := setup(t)
	big := requesting(corev1.ResourceCPU, "1500m", idles.Container("main"))
	b.bind(pod("fits", big))
	b.bind(pod("cpu", big))
	b.bind(pod("gpu", requesting("example.com/gpu", "1", idles.Container("main"))))
	status := b.awaitPhase("cpu", corev1.PodFailed).Status
	require.Equal(t, "OutOfcpu", status.Reason)
	require.Contains(t, status.Message, "requested: 1500, used: 1500, capacity: 2000")
	require.Empty(t, status.ContainerStatuses)
	require.NotNil(t, status.StartTime)
	require.Equal(t, "OutOfexample.com/gpu", b.awaitPhase("gpu", corev1.PodFailed).Status.Reason)
	require.Equal(t, "OutOfcpu", b.runs("cpu")[0].Rejected)
	require.Zero(t, b.runs("cpu")[0].Admitted)

	b.delete("fits", 0)
	b.Kubelet.RejectNext(1)
	b.bind(pod("unlucky", big))
	b.bind(pod("successor", big))
	require.Equal(t, "OutOfcpu", b.awaitPhase("unlucky", corev1.PodFailed).Status.Reason)
	b.awaitPhase("successor", corev1.PodRunning)
}

func TestEnvironmentIsResolvedInOrder(t *testing.T) {
	b := setup(t)
	b.createConfigMap("first", map[string]string{"A": "first", "B": "first"})
	b.createConfigMap("second", map[string]string{"B": "second"})
	b.createSecret("key", map[string]string{"token": "$(A)"})
	field := func(path string) *corev1.EnvVarSource {
		return &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}
	}
	main := requesting(corev1.ResourceCPU, "1100m", heldBy("second", heldBy("first", shell("main", `echo "$(JOINED)|$$TOKEN"`))))
	main.Env = []corev1.EnvVar{
		{Name: "TOKEN", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: named("key"), Key: "token"}}},
		{Name: "ABSENT", ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: named("none"), Key: "k", Optional: new(true)}}},
		{Name: "IP", ValueFrom: field("status.podIP")},
		{Name: "TEAM", ValueFrom: field("metadata.labels['example.com/team']")},
		{Name: "CPUS", ValueFrom: &corev1.EnvVarSource{ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: "limits.cpu"}}},
		{Name: "JOINED", Value: "$(A)-$(B)"},
		{Name: "LITERAL", Value: "$$(A) $(UNKNOWN) $A $("},
	}
	a := pod("a", main)
	a.Labels = map[string]string{"example.com/team": "data"}
	b.create(a)
	ip := b.awaitPhase("a", corev1.PodSucceeded).Status.PodIP
	require.Equal(t, map[string]string{
		"A": "first", "B": "second", "TOKEN": "$(A)", "IP": ip, "TEAM": "data", "CPUS": "2",
		"JOINED": "first-second", "LITERAL": "$(A) $(UNKNOWN) $A $(",
	}, b.runs("a")[0].Env)
	b.awaitLog("a", "first-second|$(A)\n")
}

func TestACrashingContainerRestartsAndThenBacksOff(t *testing.T) {
	b := setup(t)
	a := pod("a", kubelet.Script{ExitCode: 3}.Container("main"))
	a.Spec.RestartPolicy = corev1.RestartPolicyAlways
	b.create(a)
	status := b.awaitStates("a", "CrashLoopBackOff").Status
	require.Equal(t, corev1.PodRunning, status.Phase)
	require.EqualValues(t, 1, status.ContainerStatuses[0].RestartCount)
	require.EqualValues(t, 3, status.ContainerStatuses[0].LastTerminationState.Terminated.ExitCode)
	require.Len(t, b.runs("a"), 2)
}
