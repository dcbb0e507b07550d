package kubelet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/towline/towline/deploy/local/kubelet"
)

var (
	leavesQuietly = kubelet.Script{Duration: kubelet.Forever, TermExitCode: new(0)}
	ignoresTerm   = kubelet.Script{Duration: kubelet.Forever, StopDelay: kubelet.Forever}
)

func TestContainersEndAsTheirRuntimesSay(t *testing.T) {
	b := setup(t)
	fromLog := shell("log", "echo last words; exit 4")
	fromLog.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	mixed := pod("mixed",
		corev1.Container{Name: "annotated", Image: "a", Command: []string{"never-run"}},
		kubelet.Script{Reason: "OOMKilled", Message: "$(kept) $$"}.Container("scripted"),
		shell("process", "printf 42 > /dev/termination-log; exit 3"), fromLog, shell("signal", "kill -KILL $$$$"),
		corev1.Container{Name: "missing", Image: "a", Command: []string{"no-such-program"}},
		corev1.Container{Name: "typo", Image: "a", Env: []corev1.EnvVar{{Name: "SIM_DURATION", Value: "soon"}}},
	)
	mixed.Annotations = kubelet.Script{Duration: time.Millisecond, ExitCode: 7}.Annotations()
	for i := 2; i <= 5; i++ {
		mixed.Spec.Containers[i].Env = []corev1.EnvVar{{Name: "SIM_RUNTIME", Value: "process"}}
	}
	b.create(mixed)

	exits := map[string]kubelet.Exit{}
	for _, status := range b.awaitPhase("mixed", corev1.PodFailed).Status.ContainerStatuses {
		end := status.State.Terminated
		exits[status.Name] = kubelet.Exit{Code: int(end.ExitCode), Reason: end.Reason, Message: end.Message}
	}
	require.Equal(t, map[string]kubelet.Exit{
		"annotated": {Code: 7, Reason: "Error"},
		"scripted":  {Reason: "OOMKilled", Message: "$(kept) $$"},
		"process":   {Code: 3, Reason: "Error", Message: "42"},
		"log":       {Code: 4, Reason: "Error", Message: "last words\n"},
		"signal":    {Code: 137, Reason: "Error"},
		"missing":   {Code: 128, Reason: "StartError", Message: `exec: "no-such-program": executable file not found in $PATH`},
		"typo":      {Code: 128, Reason: "StartError", Message: `SIM_DURATION: time: invalid duration "soon"`},
	}, exits)
	for _, run := range b.runs("mixed") {
		require.Equal(t, exits[run.Container].Code, run.ExitCode)
	}
}

func TestSidecarsStartFirstAndStopLast(t *testing.T) {
	b := setup(t)
	sidecar := idles.Container("sidecar")
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	slow := kubelet.Script{Duration: kubelet.Forever, StopDelay: 50 * time.Millisecond}
	finishes, deleted, broken := pod("finishes", kubelet.Script{}.Container("main")), pod("deleted", slow.Container("main")), pod("broken", idles.Container("main"))
	finishes.Spec.InitContainers = []corev1.Container{sidecar}
	deleted.Spec.InitContainers = []corev1.Container{sidecar}
	broken.Spec.InitContainers = []corev1.Container{sidecar, kubelet.Script{ExitCode: 1}.Container("init")}
	b.create(finishes, deleted, broken)
	b.awaitPhase("deleted", corev1.PodRunning)
	b.delete("deleted", 3600)
	b.awaitGone("deleted")
	b.awaitPhase("finishes", corev1.PodSucceeded)
	for _, name := range []string{"finishes", "deleted"} {
		sidecar, main := b.runs(name)[0], b.runs(name)[1]
		require.IsNonDecreasing(t, []time.Time{sidecar.Started, main.Started, main.Stopped, sidecar.Signalled, sidecar.Stopped})
	}
	require.Equal(t, []string{"Error", "Error", "PodInitializing"}, states(b.awaitPhase("broken", corev1.PodFailed)))
}

func TestDeletionReportsTheEndBeforeThePodGoes(t *testing.T) {
	b := setup(t)
	running, waiting := pod("running", shell("main", "trap 'exit 9' TERM; echo ready; sleep 600 & wait")), pod("held", heldBy("go", idles.Container("main")))
	running.Finalizers, waiting.Finalizers = []string{"example.com/keep"}, []string{"example.com/keep"}
	b.create(running, waiting)
	b.awaitLog("running", "ready")
	b.awaitStates("held", held)
	for name, code := range map[string]int32{"running": 9, "held": 137} {
		b.delete(name, 3600)
		status := b.await(name, func(c *assert.CollectT, pod *corev1.Pod) { require.Zero(c, *pod.DeletionGracePeriodSeconds) }).Status
		require.Equal(t, corev1.PodFailed, status.Phase)
		require.Equal(t, code, status.ContainerStatuses[0].State.Terminated.ExitCode)
	}
	require.Zero(t, b.runs("held")[0].Started)
}

func TestAGracePeriodThatHasBegunIsNotShortened(t *testing.T) {
	b := setup(t)
	b.create(pod("a", ignoresTerm.Container("main")), pod("forced", ignoresTerm.Container("main")))
	for _, name := range []string{"a", "forced"} {
		b.awaitPhase(name, corev1.PodRunning)
	}
	began := time.Now()
	for name, shorter := range map[string]int64{"a": 1, "forced": 0} {
		b.delete(name, 4)
		b.eventually(func(c *assert.CollectT) { require.NotZero(c, b.runs(name)[0].Signalled) })
		b.delete(name, shorter)
	}
	for _, name := range []string{"a", "forced"} {
		b.eventually(func(c *assert.CollectT) { require.Equal(c, 137, b.runs(name)[0].ExitCode) })
		require.GreaterOrEqual(t, b.runs(name)[0].Stopped.Sub(began), 4*time.Second)
	}
	b.awaitGone("a")
	forced := b.runs("forced")[0]
	require.True(t, forced.Vacated.Before(forced.Stopped))
}

func TestEvictionsLeaveTheirMarks(t *testing.T) {
	b := setup(t)
	for _, name := range []string{"marked", "unmarked", "drained"} {
		p := pod(name, leavesQuietly.Container("main"))
		p.Finalizers = []string{"example.com/keep"}
		b.create(p)
		b.awaitPhase(name, corev1.PodRunning)
	}
	require.NoError(t, b.Kubelet.Evict(t.Context(), b.Namespace, "marked", kubelet.Eviction{}))
	marked := b.awaitPhase("marked", corev1.PodFailed)
	require.Equal(t, "Evicted", marked.Status.Reason)
	require.Equal(t, "TerminationByKubelet", condition(marked, corev1.DisruptionTarget).Reason)

	require.NoError(t, b.Kubelet.Evict(t.Context(), b.Namespace, "unmarked", kubelet.Eviction{EventOnly: true, Message: "disk"}))
	unmarked := b.awaitPhase("unmarked", corev1.PodSucceeded)
	require.Empty(t, unmarked.Status.Reason)
	require.Zero(t, condition(unmarked, corev1.DisruptionTarget))
	require.Equal(t, "disk", b.awaitEvent("unmarked", "Evicted"))

	require.NoError(t, b.pods.EvictV1(t.Context(), &policyv1.Eviction{Name: "drained"}))
	require.Equal(t, "EvictionByEvictionAPI", condition(b.awaitPhase("drained", corev1.PodSucceeded), corev1.DisruptionTarget).Reason)
}

func TestTheActiveDeadlineKillsAHeldPod(t *testing.T) {
	b := setup(t)
	a := pod("a", heldBy("go", idles.Container("main")))
	a.Spec.ActiveDeadlineSeconds = new(int64(1))
	b.create(a)
	require.Equal(t, "DeadlineExceeded", b.awaitPhase("a", corev1.PodFailed).Status.Reason)
}
