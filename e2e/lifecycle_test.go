package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/e2e/rig"
)

func TestMembersKnowWhoTheyAreAndReturnResults(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 1)
	c.StartAgent()
	spec := api.Spec{Name: "Orders → Warehouse", Start: api.StartReady, Pods: []api.Pod{
		rig.Member("lead-writer", "1", kubelet.Script{Message: "42 rows"}),
		rig.Member("worker", "1", kubelet.Script{Duration: rig.Forever}),
	}}
	spec.Pods[1].Replicas = new(int32(2))
	spec.Pods[1].Spec.InitContainers = []corev1.Container{kubelet.Script{}.Container("prepare")}

	id := r.Run(spec)
	rig.Until(t, "the writer has ended", func() bool {
		runs := c.Runs(id)
		return len(runs) == 5 && !member(t, runs, "lead-writer").Stopped.IsZero()
	})
	workers := rig.Await(t, "the workers run", func() ([]kubelet.Run, bool) {
		running := c.AwaitRunning(id, 2)
		return running, !running[0].Init && !running[1].Init
	})
	addresses := map[string]string{}
	for _, pod := range c.Pods(id) {
		addresses[pod.Labels["towline.io/member"]+pod.Labels["towline.io/index"]] = pod.Status.PodIP
	}
	c.Finish(id)

	attempt := r.AwaitState(id, api.Succeeded).Attempts[0]
	for _, worker := range workers {
		require.Subset(t, worker.Env, map[string]string{
			"TOWLINE_WORKLOAD": id, "TOWLINE_MEMBER": "worker", "TOWLINE_REPLICAS": "2", "TOWLINE_INDEX": worker.Pod[len(worker.Pod)-1:],
			"TOWLINE_ATTEMPT":          strconv.FormatInt(attempt.Number, 10),
			"TOWLINE_PEER_LEAD_WRITER": addresses["lead-writer0"],
			"TOWLINE_PEER_WORKER":      addresses["worker0"] + "," + addresses["worker1"],
		})
	}
	writer := attempt.Members[0]
	require.Equal(t, "42 rows", writer.Message)
	require.Equal(t, new(int32(0)), writer.ExitCode)
	require.Equal(t, workers[0].Node, writer.Node)
	require.NotZero(t, writer.StartedAt)
	require.NotZero(t, writer.EndedAt)
	c.AwaitClean()
}

func TestReadyWaitsForEveryImage(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 1)
	const slowPull = 2 * time.Second
	c.Kubelet.SetPuller(func(pull kubelet.Pull) (time.Duration, error) {
		if pull.Pod.Labels["towline.io/member"] == "source" {
			return slowPull, nil
		}
		return 0, nil
	})
	c.StartAgent()
	spec := rig.Triplet(0)
	spec.Start = api.StartReady

	r.AwaitFirstTry(r.Run(spec))

	s := r.Ran()[0]
	require.GreaterOrEqual(t, s.Started.Sub(member(t, s.Runs, "source").Admitted), slowPull)
}

func TestOneFailureStopsTheRestBeforeTheRetry(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 2)
	c.StartAgent("--share-logs")
	spec := api.Spec{MaxAttempts: new(int32(2)), Pods: []api.Pod{
		rig.Member("destination", "1", kubelet.Script{Duration: rig.Forever, StopDelay: time.Second, TermExitCode: new(7)}),
		{Name: "source", Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "main", Image: "busybox",
			Command: []string{"sh", "-c", `echo connecting; sleep 1; echo failed; printf 'no such\000 table' >/dev/termination-log; exit 1`},
		}}}},
		rig.Member("orchestrator", "1", kubelet.Script{Duration: rig.Forever}),
	}}

	id := r.Run(spec)

	w := r.AwaitState(id, api.Failed)
	require.Len(t, w.Attempts, 2)
	require.Greater(t, w.Attempts[1].Number, w.Attempts[0].Number)
	for _, attempt := range w.Attempts {
		requireEnded(t, attempt, api.OutcomeFailed, api.ReasonMemberFailed)
		require.Contains(t, attempt.Message, "source")
		require.Regexp(t, "^no such.* table$", attempt.Members[1].Message)
		require.Equal(t, "connecting\nfailed\n", attempt.Members[1].LogTail)
	}
	for _, s := range r.Ran() {
		require.Equal(t, 7, member(t, s.Runs, "destination").ExitCode, "it had time to stop by itself")
	}
	rig.Until(t, "only the failed pods stay", func() bool {
		pods := c.Pods(id)
		return len(pods) == 2 && strings.Contains(pods[0].Name, "source") && strings.Contains(pods[1].Name, "source")
	})
}

func TestFailedPodsStayOnlyUpToACap(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 1)
	c.StartAgent("--max-failed-pods", "2")

	for _, id := range r.RunMany(4, api.Spec{Pods: []api.Pod{rig.Member("main", "1", kubelet.Script{ExitCode: 3, Log: "secret"})}}) {
		require.Empty(t, r.AwaitState(id, api.Failed).Attempts[0].Members[0].LogTail, "this cluster shares no logs")
	}

	rig.Until(t, "two pods stay", func() bool { return len(c.Pods("")) == 2 })
}

func TestATimeoutCountsFromTheStart(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 1)
	free := fill(t, c, "2")
	c.StartAgent()
	spec := rig.Triplet(rig.Forever)
	spec.Timeout = api.Duration(2 * time.Second)

	id := r.Run(spec)
	r.AwaitCluster(c, "has held it for longer than its timeout", func(c api.Cluster) bool { return c.Report.UnplacedFor > spec.Timeout })
	freed := time.Now()
	free()

	requireEnded(t, r.AwaitState(id, api.Failed).Attempts[0], api.OutcomeFailed, api.ReasonTimeout)
	for _, run := range c.Runs(id) {
		require.False(t, run.Running())
		require.GreaterOrEqual(t, run.Vacated.Sub(freed), spec.Timeout.Std())
	}
}

func TestACancelTakesEffectAtEveryStage(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 1)
	r.Scale(c, api.ScalerSettings{Min: new(2), Max: new(2)})
	c.StartAgent()
	spec := rig.Triplet(rig.Forever)
	spec.MaxAttempts = new(int32(3))
	running := r.Run(spec)
	c.AwaitRunning(running, 3)
	held, queued := r.Run(spec), r.Run(spec)
	rig.Until(t, "one is partly placed", func() bool { return len(c.Runs(held)) > 0 })

	for _, id := range []string{queued, held, running} {
		_, err := r.Cancel(t.Context(), id)
		require.NoError(t, err)
		r.AwaitState(id, api.Cancelled)
		for _, run := range c.Runs(id) {
			require.False(t, run.Running(), "cancelled means stopped")
		}
	}

	require.Len(t, r.Ran(), 1)
	c.AwaitClean()
}

func TestTheLongestNamesMakeDistinctPods(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 1)
	c.StartAgent()
	var ids []string
	for _, last := range []string{"a", "b"} {
		spec := rig.Single("1", rig.Forever)
		spec.Name, spec.Pods[0].Name = strings.Repeat("n", 252)+last, strings.Repeat("m", 30)
		ids = append(ids, r.Run(spec))
	}

	for _, run := range c.AwaitRunning("", 2) {
		require.LessOrEqual(t, len(run.Pod), 63)
	}
	c.Finish("")
	r.AwaitFirstTry(ids...)
}

func TestNoEndingLeaksASlot(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 2)
	r.Scale(c, api.ScalerSettings{Max: new(2)})
	c.StartAgent("--keep-failed", "0s", "--start-grace", "1s")
	for _, change := range []func(*api.Spec){
		func(*api.Spec) {},
		func(s *api.Spec) { s.Pods[0] = rig.Member("source", "1", kubelet.Script{ExitCode: 1}) },
		func(s *api.Spec) {
			s.Pods[0] = rig.Member("source", "1", kubelet.Script{ExitCode: 137, Reason: "OOMKilled"})
		},
		func(s *api.Spec) { *s = rig.Triplet(rig.Forever); s.Timeout = api.Duration(time.Second) },
		func(s *api.Spec) { s.Pods[0].Spec.ServiceAccountName = "absent" },
		func(s *api.Spec) { *s = rig.Single("1", 0); s.Pods[0].Spec.PriorityClassName = "absent" },
		func(s *api.Spec) { s.Pods[1].Spec.Hostname = "Not A Host" },
		func(s *api.Spec) { s.Start = api.StartReady; needSecret(&s.Pods[2], "absent") },
		func(s *api.Spec) { *s = rig.Triplet(rig.Forever); s.Name = "to cancel" },
		func(s *api.Spec) {
			*s = rig.Single("1", rig.Forever)
			s.Name, s.MaxInterruptions = "to evict", new(int32(0))
		},
	} {
		spec := rig.Triplet(0)
		change(&spec)
		for _, id := range r.RunMany(2, spec) {
			switch spec.Name {
			case "to cancel":
				c.AwaitRunning(id, 3)
				_, err := r.Cancel(t.Context(), id)
				require.NoError(t, err)
			case "to evict":
				require.NoError(t, c.Kubelet.Evict(t.Context(), c.Namespace, c.AwaitRunning(id, 1)[0].Pod, kubelet.Eviction{}))
			}
			r.AwaitWorkload(id, "has ended", func(w api.Workload) bool { return w.State.Final() })
		}
	}

	c.AwaitClean()
	r.AwaitCluster(c, "holds nothing", func(c api.Cluster) bool { return c.Claimed+c.Running+c.Report.PendingPods == 0 })
	r.RunMany(2, rig.Triplet(rig.Forever))
	c.AwaitRunning("", 6)
}
