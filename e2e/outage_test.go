package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/e2e/rig"
)

// Short enough to wait out, and long enough that a busy machine does not look like a partition.
const (
	lease          = 8 * time.Second
	clusterTimeout = 24 * time.Second
)

var shortLeases = []string{"--lease", lease.String(), "--cluster-timeout", clusterTimeout.String()}

func twoClusters(t *testing.T) (r *rig.Rig, first, second *rig.Cluster) {
	t.Helper()
	r = rig.New(t, rig.Options{Clusters: 2, ServerFlags: shortLeases})
	for _, c := range r.Clusters {
		c.Nodes(2, "4")
	}
	return r, r.Clusters[0], r.Clusters[1]
}

func holding(spec api.Spec) api.Spec {
	spec.WhenCutOff = api.CutOffHold
	return spec
}

func requireUndisturbed(t *testing.T, c *rig.Cluster, id string) {
	t.Helper()
	runs := c.Runs(id)
	require.Len(t, runs, 3)
	for _, run := range runs {
		require.True(t, run.Running() && run.Signalled.IsZero(), "%s was disturbed", run.Pod)
	}
}

func TestAStandbyAdoptsRunningAndHeldPods(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 2)
	leader := c.StartAgent()
	running, finishing := r.Run(rig.Triplet(rig.Forever)), r.Run(rig.Triplet(rig.Forever))
	c.AwaitRunning("", 6)
	held := r.Run(rig.Triplet(0))
	rig.Until(t, "one is partly placed", func() bool { return len(c.Runs(held)) == 2 && len(c.Pods(held)) == 3 })
	standby := c.StartAgent()
	require.False(t, standby.Leads())

	leader.Kill()
	c.Finish(finishing)

	r.AwaitFirstTry(finishing, held)
	requireUndisturbed(t, c, running)
	c.Finish(running)
	r.AwaitFirstTry(running)
	c.AwaitClean()
}

func TestPodsAreLeftAloneWhileTheyAwaitAdoption(t *testing.T) {
	t.Parallel()
	const moreThanOneReplyCarries = 55
	r, c := oneCluster(t, 2)
	first := c.StartAgent()
	ids := r.RunMany(moreThanOneReplyCarries, rig.Single("100m", rig.Forever))
	c.AwaitRunning("", len(ids))

	first.Quit()
	second := c.StartAgent()
	rig.Until(t, "all are adopted", func() bool { return strings.Count(second.Log(), "adopted") == len(ids) })
	c.Finish("")

	r.AwaitFirstTry(ids...)
}

func TestALeaderThatWakesFromAPauseHarmsNothing(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 2, "--lease", "1m", "--cluster-timeout", "5m")
	sleeper := c.StartAgent()
	before := r.Run(rig.Triplet(rig.Forever))
	c.AwaitRunning(before, 3)
	c.StartAgent()

	sleeper.Signal(syscall.SIGSTOP)
	during := r.Run(rig.Triplet(rig.Forever))
	c.AwaitRunning(during, 3)
	sleeper.Signal(syscall.SIGCONT)

	rig.Until(t, "it stands down", func() bool { return strings.Contains(sleeper.Log(), "no longer leading") })
	requireUndisturbed(t, c, before)
	requireUndisturbed(t, c, during)
	c.Finish("")
	r.AwaitFirstTry(before, during)
}

func TestAResultThatNoAgentSawIsNotGuessed(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 1)
	agent := c.StartAgent()
	id := r.Run(rig.Single("1", rig.Forever))
	pod := c.AwaitRunning(id, 1)[0].Pod

	agent.Quit()
	require.Zero(t, agent.ExitCode())
	c.Finish(id)
	require.NoError(t, c.Client.CoreV1().Pods(c.Namespace).Delete(t.Context(), pod, *metav1.NewDeleteOptions(0)))
	c.StartAgent()

	awaitRetry(t, r, c, id, api.ReasonResultLost)
}

func TestLostRepliesLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 2)
	var calls atomic.Int64
	c.Link.Tamper(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.HasSuffix(r.URL.Path, "/offer") && calls.Add(1)%2 == 1 {
			rig.DropReply(w, r, next)
		}
		next.ServeHTTP(w, r)
	})
	c.StartAgent()

	r.AwaitFirstTry(r.RunMany(8, rig.Triplet(0))...)

	require.Len(t, r.Ran(), 8)
	c.AwaitClean()
}

func TestABriefBreakDisturbsNothingAndLosesNoCancel(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 2)
	agent := c.StartAgent()
	healthy, unwanted := r.Run(rig.Triplet(rig.Forever)), r.Run(rig.Triplet(rig.Forever))
	c.AwaitRunning("", 6)

	c.Link.Cut()
	_, err := r.Cancel(t.Context(), unwanted)
	require.NoError(t, err)
	r.Server.Kill()
	r.StartServer()
	rig.Until(t, "the agent has noticed", func() bool { return strings.Contains(agent.Log(), "will keep trying") })
	c.Link.Mend()

	r.AwaitState(unwanted, api.Cancelled)
	requireUndisturbed(t, c, healthy)
	c.Finish(healthy)
	r.AwaitFirstTry(healthy)
}

func TestAPartitionMovesWhatMayMoveAndHoldsTheRest(t *testing.T) {
	t.Parallel()
	for name, restart := range map[string]bool{"with one agent": false, "across the agent's restart": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, cutOff, other := twoClusters(t)
			agent := cutOff.StartAgent()
			stubborn := rig.Triplet(rig.Forever) // only SIGKILL stops it, and its grace is longer than the timeout
			stubborn.Pods[0] = rig.Member("source", "1", kubelet.Script{Duration: rig.Forever, StopDelay: rig.Forever})
			moves, holds := r.Run(stubborn), r.Run(holding(rig.Triplet(rig.Forever)))
			cutOff.AwaitRunning("", 6)
			unstarted := r.Run(rig.Triplet(0))
			r.AwaitState(unstarted, api.Claimed)

			cutOff.Link.Cut()
			if restart {
				agent.Quit()
				cutOff.StartAgent()
			}
			other.StartAgent()

			r.AwaitFirstTry(unstarted)
			awaitRetry(t, r, other, moves, api.ReasonClusterLost)
			requireUndisturbed(t, cutOff, holds)
			cutOff.Finish(holds)
			cutOff.Link.Mend()
			r.AwaitFirstTry(holds)
			cutOff.AwaitClean()
		})
	}
}

func TestAnOutageLongerThanTheClusterTimeoutCountsAgainstNoCluster(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 2, shortLeases...)
	c.StartAgent()
	withTimeout := holding(rig.Triplet(rig.Forever))
	withTimeout.Timeout = api.Duration(time.Hour)
	moves, holds := r.Run(rig.Triplet(rig.Forever)), r.Run(withTimeout)
	c.AwaitRunning("", 6)

	r.Server.Kill()
	down := time.Now()
	c.AwaitRunning(moves, 0)
	rig.Until(t, "the outage has outlasted the cluster timeout", func() bool { return time.Since(down) > clusterTimeout })
	r.StartServer()

	awaitRetry(t, r, c, moves, api.ReasonCutOff)
	requireUndisturbed(t, c, holds)
	c.Finish(holds)
	r.AwaitFirstTry(holds)
}

func TestAnAgentThatCannotSeeItsClusterFallsSilent(t *testing.T) {
	t.Parallel()
	r, blind, other := twoClusters(t)
	kubernetes := blind.ProxyKubernetes()
	blind.StartAgent()
	r.AwaitFirstTry(r.Run(rig.Triplet(0)))

	kubernetes.Cut()
	id := r.Run(rig.Triplet(0))
	r.AwaitCluster(blind, "is silent", func(c api.Cluster) bool { return c.State == api.ClusterSilent })
	other.StartAgent()

	r.AwaitFirstTry(id)
	kubernetes.Mend()
	r.AwaitCluster(blind, "is back", func(c api.Cluster) bool { return c.State == api.ClusterReady })
}

func TestTheCutOffDeadlineSurvivesClocksThatDisagree(t *testing.T) {
	t.Parallel()
	for name, skew := range map[string]time.Duration{"agent ahead": -10 * time.Minute, "agent behind": 10 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, c := oneCluster(t, 1, "--cluster-timeout", "5m")
			// To the first agent, its API server's clock looks ten minutes off. Its successor's agrees with it.
			kubernetes := c.ProxyKubernetes()
			kubernetes.Tamper(func(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(skewed{w, skew}, r) })
			c.StartAgent()
			r.AwaitFirstTry(r.Run(rig.Triplet(0)))

			saved := rig.Await(t, "the contact is saved", func() (time.Time, bool) {
				contact, err := c.Client.CoordinationV1().Leases(c.Namespace).Get(t.Context(), "towline-contact", metav1.GetOptions{})
				if err != nil {
					return time.Time{}, false
				}
				return contact.Spec.RenewTime.Time, true
			})
			require.WithinDuration(t, time.Now().Add(skew), saved, 3*time.Minute, "it is kept on the API server's clock")
		})
	}
}

type skewed struct {
	http.ResponseWriter
	by time.Duration
}

func (s skewed) WriteHeader(code int) {
	s.Header().Set("Date", time.Now().Add(s.by).UTC().Format(http.TimeFormat))
	s.ResponseWriter.WriteHeader(code)
}

func (s skewed) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func TestDeclaringAClusterLostMovesEvenWhatHolds(t *testing.T) {
	t.Parallel()
	r, lost, other := twoClusters(t)
	r.MayOverlap = true
	lost.StartAgent()
	id := r.Run(holding(rig.Triplet(rig.Forever)))
	lost.AwaitRunning(id, 3)
	lost.Link.Cut()
	other.StartAgent()

	_, err := r.DeclareClusterLost(t.Context(), lost.Name)
	require.NoError(t, err)
	other.AwaitRunning(id, 3)
	lost.Finish(id) // a success that comes too late
	lost.Link.Mend()
	lost.AwaitClean()

	r.AwaitState(id, api.Running)
	awaitRetry(t, r, other, id, api.ReasonClusterLost)
}

func TestADrainReturnsHeldWorkAndMovesTheRestAtItsDeadline(t *testing.T) {
	t.Parallel()
	r, drained, other := twoClusters(t)
	drained.StartAgent()
	spec := rig.Triplet(rig.Forever)
	spec.MaxInterruptions = new(int32(0))
	finishes, outlasts := r.Run(spec), r.Run(spec)
	drained.AwaitRunning("", 6)
	held := r.Run(rig.Triplet(0))
	r.AwaitState(held, api.Claimed)

	_, err := r.DrainCluster(t.Context(), drained.Name, api.Drain{})
	require.NoError(t, err)
	r.AwaitState(held, api.Queued)
	drained.Finish(finishes)
	r.AwaitFirstTry(finishes)
	other.StartAgent()
	require.Equal(t, other.Name, r.AwaitState(held, api.Succeeded).Cluster)
	requireUndisturbed(t, drained, outlasts)

	_, err = r.DrainCluster(t.Context(), drained.Name, api.Drain{Deadline: new(api.Duration(time.Second))})
	require.NoError(t, err)
	finishAttempt(t, r, other, outlasts, 2)
	r.AwaitState(outlasts, api.Succeeded)
	r.AwaitCluster(drained, "is drained", func(c api.Cluster) bool { return c.State == api.ClusterDrained })
	drained.AwaitClean()
}
