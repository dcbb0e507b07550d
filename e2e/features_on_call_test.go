package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/e2e/rig"
)

func workIsCancelledAndRerunByFilter(m team) {
	spec := m.in("", rig.Single("1", rig.Forever))
	spared := m.Run(spec)
	spec.Labels = map[string]string{"batch": "bad"}
	bad := m.RunMany(2, spec)
	watch := m.begin("list", "--watch", "--queue", m.queue)
	watch.prints(watch.out, bad[1]+"  running")

	require.Equal(m.t, "2 cancelled\n", m.towline("cancel", "--queue", m.queue, "-l", "batch=bad"))
	for _, id := range bad {
		watch.prints(watch.out, id+"  cancelled")
	}
	require.NoError(m.t, watch.Process.Signal(syscall.SIGINT))
	watch.exits(0)

	require.Equal(m.t, "2 re-run\n", m.towline("rerun", "--queue", m.queue))
	again := m.awaitListed(2, api.Filter{States: onlyRunning, Labels: spec.Labels})
	require.ElementsMatch(m.t, bad, []string{again[0].RerunOf, again[1].RerunOf})
	for _, id := range []string{spared, again[0].ID, again[1].ID} {
		m.finish(m.eu, id)
	}
}

func whyExplainsEachCluster(m team) {
	// The first waits in the cluster for nodes to be added, and takes all of its allowance of pending pods.
	spec := m.in("eu", rig.Single("16", 0))
	spec.Pods[0].Replicas = new(int32(9))
	id := m.RunMany(2, spec)[1]
	rig.Await(m.t, "the cluster has said why", func() (api.Why, bool) {
		why, err := m.Why(m.t.Context(), id)
		return why, err == nil && slices.ContainsFunc(why.Clusters, func(c api.ClusterWord) bool { return strings.Contains(c.Message, "9 pods pending") })
	})
	told := m.towline("why", id[:8])
	require.Regexp(m.t, m.eu.Name+` +no node has 16 CPUs, and 9 pods pending`, told)
	require.Regexp(m.t, m.us.Name+` +region does not match`, told)
	require.Regexp(m.t, `Place in line: +1\n`, told)
	_, err := m.CancelAll(m.t.Context(), api.Selection{Queue: m.queue})
	require.NoError(m.t, err)
}

func logsAreFollowedAndOutliveAFailedPod(m team) {
	proceed := filepath.Join(m.t.TempDir(), "proceed")
	id := m.Run(m.in("eu", api.Spec{Pods: []api.Pod{
		rig.Member("source", "1", kubelet.Script{Duration: rig.Forever, Log: "reading\n"}),
		{Name: "destination", Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "main", Image: "busybox",
			Command: []string{"sh", "-c", `echo connected; until [ -e "$0" ]; do sleep 0.2; done; echo disk full; exit 1`, proceed},
		}}}},
	}}))
	private := m.Run(m.in("us", api.Spec{Pods: []api.Pod{rig.Member("main", "1", kubelet.Script{Duration: rig.Forever, Log: "private\n"})}}))

	follow := m.begin("logs", id, "destination", "-f")
	follow.prints(follow.out, "connected\n")
	require.NoError(m.t, os.WriteFile(proceed, nil, 0o600))
	require.Equal(m.t, "connected\ndisk full\n", follow.exits(0).out.String())

	m.AwaitState(id, api.Failed)
	require.NoError(m.t, m.eu.Client.CoreV1().Pods(m.eu.Namespace).DeleteCollection(m.t.Context(),
		metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: api.LabelWorkload + "=" + id}))
	rig.Until(m.t, "its pods are gone", func() bool { return len(m.eu.Pods(id)) == 0 })
	require.Equal(m.t, "disk full\n", m.towline("logs", id, "--tail", "1"))

	m.us.AwaitRunning(private, 1)
	require.Contains(m.t, m.begin("logs", private).exits(1).err.String(), "--share-logs")
	m.finish(m.us, private)
}

func theTimelineHasWarningsAndWhoCancelled(m team) {
	m.eu.Kubelet.SetPuller(func(pull kubelet.Pull) (time.Duration, error) {
		if pull.Pod.Labels["towline.io/member"] == "throttled" {
			return 0, errors.New("429 Too Many Requests")
		}
		return 0, nil
	})
	id := m.Run(m.in("", api.Spec{Pods: []api.Pod{rig.Member("throttled", "1", kubelet.Script{})}}))
	rig.Await(m.t, "a warning is on the timeline", func() ([]api.Event, bool) {
		events, err := m.Timeline(m.t.Context(), id)
		return events, err == nil && slices.ContainsFunc(events, func(e api.Event) bool { return e.Type == api.EventWarning })
	})
	token, err := m.CreateToken(m.t.Context(), api.NewToken{Name: "night-shift", Role: api.RoleSubmitter, Queues: []string{m.queue}})
	require.NoError(m.t, err)
	m.towline("cancel", id, "--token", token.Secret)
	m.AwaitState(id, api.Cancelled)

	require.Regexp(m.t, `(?s) submitted .* claimed .* warning [^\n]*Too Many Requests.* cancelRequested [^\n]*night-shift.* ended `, m.towline("timeline", id))
}

func theOrchestratorExampleReattachesAndCancels(m team) {
	// task starts the example, and returns the workload that it waits for.
	task := func() (program, string) {
		p := m.launch(m.asJSON(m.in("", rig.Single("1", rig.Forever))), "python3", "../examples/orchestrator.py", "dag/run/task")
		p.prints(p.err, "waiting for ")
		p.prints(p.err, "\n")
		return p, strings.TrimSpace(strings.TrimPrefix(p.err.String(), "waiting for "))
	}
	crashed, first := task()
	m.AwaitState(first, api.Running)
	require.NoError(m.t, crashed.Process.Kill())
	crashed.exits(-1)

	stopped, reattached := task()
	require.Equal(m.t, first, reattached)
	require.NoError(m.t, stopped.Process.Signal(syscall.SIGTERM))
	stopped.exits(143)

	retry, second := task()
	w, err := m.Get(m.t.Context(), first)
	require.NoError(m.t, err)
	require.Equal(m.t, api.Cancelled, w.State, "it has stopped before the retry is submitted")
	m.finish(m.eu, second)
	require.Contains(m.t, retry.exits(0).out.String(), `"state": "succeeded"`)
	require.Len(m.t, m.awaitListed(2, api.Filter{}), 2)
}
