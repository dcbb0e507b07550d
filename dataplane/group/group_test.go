package group

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/room"
)

// These cover orders of events that are hard to bring about on a real cluster. Package e2e has the rest.

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func at(seconds int) metav1.Time {
	return metav1.NewTime(start.Add(time.Duration(seconds) * time.Second))
}

func world(seconds int) *World {
	return &World{
		PlaceTimeout: 10 * time.Minute, StartGrace: 5 * time.Minute, NodeLostTimeout: time.Minute,
		Now:       at(seconds).Time,
		Contact:   Contact{At: at(seconds).Time, Lease: 30 * time.Second, ClusterTimeout: 15 * time.Minute},
		NodesDown: map[string]time.Time{},
	}
}

func pair() api.Claim {
	spec := corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}}
	return api.Claim{Attempt: 7, Workload: "abcdef12", Spec: api.Spec{Pods: []api.Pod{{Name: "a", Spec: spec}, {Name: "b", Spec: spec}}}}
}

type change func(*corev1.Pod)

func pod(member string, changes ...change) *corev1.Pod {
	p := &corev1.Pod{
		Name: "towline-abcdef-7-" + member + "-0", UID: types.UID(member),
		Spec:   corev1.PodSpec{NodeName: "node-" + member},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "main"}}},
	}
	for _, change := range changes {
		change(p)
	}
	return p
}

func running(p *corev1.Pod) {
	p.Status.ContainerStatuses[0].State.Running = &corev1.ContainerStateRunning{StartedAt: at(0)}
}

func exited(code int32, seconds int) change {
	return func(p *corev1.Pod) {
		p.Status.Phase = map[bool]corev1.PodPhase{true: corev1.PodSucceeded, false: corev1.PodFailed}[code == 0]
		p.Status.ContainerStatuses[0].State.Terminated = &corev1.ContainerStateTerminated{ExitCode: code, StartedAt: at(0), FinishedAt: at(seconds)}
	}
}

func evicted(seconds int) change {
	return func(p *corev1.Pod) {
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, LastTransitionTime: at(seconds)}}
	}
}

func deleted(seconds int) change {
	return func(p *corev1.Pod) {
		p.DeletionTimestamp, p.DeletionGracePeriodSeconds = new(at(seconds+30)), new(int64(30))
	}
}

func adopt(claim api.Claim, pods ...*corev1.Pod) *Group {
	claim.Started = true
	return Adopt(claim, pods, true, at(100).Time)
}

func TestASuccessorJudgesFromWhatIsLeft(t *testing.T) {
	for name, c := range map[string]struct {
		pods []*corev1.Pod
		want api.Reason
	}{
		"evicted after it had succeeded": {[]*corev1.Pod{pod("a", exited(0, 5), evicted(9)), pod("b", exited(0, 5))}, api.ReasonCompleted},
		"evicted, and then exit 0":       {[]*corev1.Pod{pod("a", exited(0, 9), evicted(5)), pod("b", exited(0, 5))}, api.ReasonEvicted},
		"both in one second":             {[]*corev1.Pod{pod("a", exited(0, 5), evicted(5)), pod("b", exited(0, 5))}, api.ReasonEvicted},
		"deleted, and then exit 0":       {[]*corev1.Pod{pod("a", exited(0, 9), deleted(5)), pod("b", exited(0, 5))}, api.ReasonPodDeleted},
		"failed, its sibling stopped":    {[]*corev1.Pod{pod("a", exited(1, 5)), pod("b", exited(143, 7), deleted(6))}, api.ReasonMemberFailed},
		"failed, its sibling gone":       {[]*corev1.Pod{pod("a", exited(1, 5))}, api.ReasonMemberFailed},
		"failed as its peer was evicted": {[]*corev1.Pod{pod("a", exited(1, 6)), pod("b", exited(143, 7), evicted(5))}, api.ReasonEvicted},
		"succeeded, its sibling gone":    {[]*corev1.Pod{pod("a", exited(0, 5))}, api.ReasonResultLost},
	} {
		g := adopt(pair(), c.pods...)
		g.Step(world(100))
		require.Equal(t, c.want, g.verdict.Reason, name)
	}
}

func TestASuccessThatWasSeenOutlastsADrainInTheSameSecond(t *testing.T) {
	g := adopt(pair(), pod("a", running), pod("b", running))

	g.Observe(pod("a", exited(0, 5)), start)
	g.Forget(pod("a", exited(0, 5), evicted(5)), start)
	g.Observe(pod("b", exited(0, 9)), start)
	g.Order(api.Verdict{Outcome: api.OutcomeCancelled}, world(100))

	require.Equal(t, api.OutcomeSucceeded, g.verdict.Outcome)
}

func TestAFailureIsForgivenIfItsPeersNodeTurnsOutDead(t *testing.T) {
	g := adopt(pair(), pod("a", exited(1, 5)), pod("b", running))
	writes := g.Step(world(100))
	require.Equal(t, []Write{{Kind: DeletePod, Name: pod("b").Name, UID: "b", Grace: 30 * time.Second}}, writes)
	g.Wrote(writes[0], Answer{}, at(100).Time)
	g.Observe(pod("b", running, deleted(100)), at(100).Time)

	g.Step(world(189))
	require.Equal(t, Stopping, g.Phase())
	g.Step(world(190))

	require.Equal(t, Ended, g.Phase())
	require.Equal(t, api.ReasonNodeLost, g.End().Reason)
}

func TestAPodOnALostNodeIsToldToStopBeforeItIsGivenUp(t *testing.T) {
	g := adopt(pair(), pod("a", exited(0, 5)), pod("b", running))
	step := func(seconds int) []Write {
		w := world(seconds)
		w.NodesDown["node-b"] = start
		return g.Step(w)
	}
	writes := step(100)
	require.Equal(t, []Write{{Kind: DeletePod, Name: pod("b").Name, UID: "b", Grace: 30 * time.Second}}, writes)
	g.Wrote(writes[0], Answer{}, at(100).Time)
	g.Observe(pod("b", running, deleted(100)), at(100).Time)

	step(130)
	require.Equal(t, Stopping, g.Phase())
	step(133)
	require.Equal(t, Ended, g.Phase())
	require.Equal(t, api.ReasonNodeLost, g.End().Reason)
}

func TestMembersThatDoNotReachTheirPlannedRoomBecomePending(t *testing.T) {
	g := New(pair(), []string{"n1", "n2"}, start)
	writes := g.Step(world(0))
	g.Wrote(writes[0], Answer{Err: errors.New("failed calling webhook")}, start)
	preempting := writes[1].Pod
	preempting.Spec.SchedulerName, preempting.Status.NominatedNodeName = corev1.DefaultSchedulerName, "n2"
	g.Observe(preempting, start)
	shape := &room.Shape{Members: []*room.Pod{{}, {}}}

	require.Len(t, g.Placement(shape, at(14).Time).Planned, 2)
	late := g.Placement(shape, at(15).Time)
	require.Len(t, late.Pending, 2)
	require.False(t, late.Stalled, "the scheduler owes nothing")
}

// starting returns a group whose members are admitted.
func starting(t *testing.T) *Group {
	g := New(pair(), nil, start)
	for _, write := range g.Step(world(0)) {
		g.Wrote(write, Answer{}, start)
	}
	g.Observe(pod("a"), start)
	g.Observe(pod("b", func(p *corev1.Pod) { p.Status.ContainerStatuses = nil }), start)
	require.Empty(t, g.Step(world(0)))
	require.Equal(t, Holding, g.Phase(), "bound is not admitted")
	g.Observe(pod("b"), start)
	require.Empty(t, g.Step(world(0)))
	require.Equal(t, Starting, g.Phase())
	return g
}

func TestTheBarrierOpensOnlyOnceTheStartIsAccepted(t *testing.T) {
	g := starting(t)
	require.Empty(t, g.Step(world(3600)), "a start is never undone")

	g.Accept(at(3600).Time)

	require.Equal(t, CreateBarrier, g.Step(world(3600))[0].Kind)
}

func TestAMemberLostBeforeTheBarrierOpensKeepsItShut(t *testing.T) {
	g := starting(t)
	g.Forget(pod("b", evicted(1)), start)
	g.Accept(start)

	require.Equal(t, []Write{{Kind: DeletePod, Name: pod("a").Name, UID: "a"}}, g.Step(world(1)))
	require.Equal(t, api.OutcomeReturned, g.verdict.Outcome)
}

func TestARejectedPodIsNotAdmittedWhetherOrNotItHasContainerStatuses(t *testing.T) {
	unknown := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: reasonStatusUnknown}}
	for _, statuses := range [][]corev1.ContainerStatus{nil, {{Name: "main", State: unknown}}} {
		g := New(pair(), nil, start)
		g.Observe(pod("a"), start)
		g.Observe(pod("b", func(p *corev1.Pod) {
			p.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "OutOfcpu", ContainerStatuses: statuses}
		}), start)

		require.Equal(t, []Write{{Kind: DeletePod, Name: pod("b").Name, UID: "b"}}, g.Step(world(1)))
		require.Equal(t, Holding, g.Phase())
	}
}

func TestAReplacementIsHeldUntilTheOldPodCannotStartBesideIt(t *testing.T) {
	g := New(pair(), nil, start)
	g.Observe(pod("a"), start)
	g.Forget(pod("b"), start)
	g.Observe(pod("b", func(p *corev1.Pod) { p.UID = "second" }), start)

	g.Step(world(2))
	require.Equal(t, Holding, g.Phase())
	g.Step(world(3))
	require.Equal(t, Starting, g.Phase())
}

func TestASuccessorOpensOnlyARecentStart(t *testing.T) {
	firstWrite := func(age time.Duration, changes ...change) Kind {
		claim := pair()
		claim.Started, claim.Age = true, api.Duration(age)
		return Adopt(claim, []*corev1.Pod{pod("a", changes...), pod("b")}, false, start).Step(world(0))[0].Kind
	}
	require.Equal(t, CreateBarrier, firstWrite(20*time.Second))
	require.Equal(t, DeletePod, firstWrite(time.Minute))
	require.Equal(t, CreateBarrier, firstWrite(time.Minute, running), "it was open, and someone deleted the ConfigMap")
}

func TestAnAcceptanceThatComesAfterTheCutOffOpensNothing(t *testing.T) {
	g := starting(t)
	late := world(3600)
	late.Contact.At = start
	g.Accept(late.Now)

	for _, write := range g.Step(late) {
		require.Equal(t, DeletePod, write.Kind)
	}
	require.Equal(t, Stopping, g.Phase())
}

func TestCutOffPodsAreGoneInTimeAndNeverForABriefBreak(t *testing.T) {
	for _, timeout := range []time.Duration{time.Minute, 15 * time.Minute} {
		for _, grace := range []time.Duration{time.Second, 30 * time.Second, 31 * time.Second, time.Hour} {
			contact, retried := Contact{At: start, Lease: 30 * time.Second, ClusterTimeout: timeout}, start.Add(timeout)
			// A failure or a cancel may begin the stop at any time before the cut-off does.
			for now := start; ; now = now.Add(time.Second) {
				given := contact.Grace(grace, now)
				require.Less(t, now.Add(given), retried)
				if timeout == 15*time.Minute && grace < time.Hour {
					require.Equal(t, grace, given)
				}
				if contact.CutOff(grace, now) {
					require.Greater(t, now.Sub(start), contact.Lease+contact.Lease/4)
					break
				}
			}
		}
	}
}

func TestAForcedDeleteWaitsOutAGracePeriodThatHadBegun(t *testing.T) {
	forced := func(p *corev1.Pod) { p.DeletionGracePeriodSeconds = new(int64(0)) }
	g := adopt(pair(), pod("a", exited(0, 5)), pod("b", running, deleted(100)))
	g.Forget(pod("b", running, deleted(100), forced), at(101).Time)

	g.Step(world(130))
	require.Equal(t, Stopping, g.Phase())
	g.Step(world(135))
	require.Equal(t, Ended, g.Phase())
}

func TestAPinNarrowsEachOfThePodsOwnTerms(t *testing.T) {
	zone := func(name string) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "zone", Values: []string{name}}}}
	}
	claim := pair()
	own := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{zone("a"), zone("b")}}
	claim.Spec.Pods[0].Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: own}}

	made := New(claim, []string{"n1", "n2"}, start).Step(world(0))[0].Pod

	for i, term := range made.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		require.Equal(t, own.NodeSelectorTerms[i].MatchExpressions, term.MatchExpressions)
		require.Equal(t, []string{"n1"}, term.MatchFields[0].Values)
		require.Empty(t, own.NodeSelectorTerms[i].MatchFields, "the pod may have to be made again without it")
	}
}
