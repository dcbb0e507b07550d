package chaos

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/group"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/e2e/rig"
)

func at(second int) time.Time { return time.Unix(int64(1000+second), 0) }

// story is a pair of pods that ran in c1 until a partition, and then succeeded in c2.
type story struct {
	evidence
	job *job
}

func newStory() *story {
	spec := rig.Triplet(0)
	spec.Pods, spec.IdempotencyKey, spec.WhenCutOff = spec.Pods[:2], "key", api.CutOffMove
	spec.MaxAttempts, spec.MaxInterruptions = new(int32(1)), new(int32(1))
	s := &story{job: &job{id: "id", spec: spec, grace: grace, last: api.Workload{ID: "id", Spec: spec, State: api.Succeeded}}}
	s.jobs, s.listed = []*job{s.job}, []api.Workload{s.job.last}
	for i, end := range []api.Verdict{{Outcome: api.OutcomeInterrupted, Reason: api.ReasonClusterLost}, {Outcome: api.OutcomeSucceeded}} {
		cluster, from := fmt.Sprint("c", i+1), 100*i
		s.job.last.Attempts = append(s.job.last.Attempts, api.Attempt{
			Number: int64(i + 1), Cluster: cluster, Outcome: end.Outcome, Reason: end.Reason,
			ClaimedAt: at(from), StartedAt: at(from + 2), EndedAt: at(from + 99),
		})
		seen := rig.Seen{Workload: "id", Attempt: fmt.Sprint(i + 1), Spec: spec, Cluster: &rig.Cluster{Name: cluster}, Started: at(from + 3), Stopped: at(from + 90)}
		for m, pod := range spec.Pods {
			seen.Runs = append(seen.Runs, kubelet.Run{
				Labels: map[string]string{group.LabelMember: pod.Name}, Node: fmt.Sprint("n", m),
				Admitted: at(from + 1), Started: seen.Started, Stopped: seen.Stopped,
			})
		}
		s.seen = append(s.seen, seen)
	}
	s.job.first = s.job.last
	return s.with(partition, "c1", "", 70, 110)
}

func (s *story) with(k kind, cluster, node string, from, until int) *story {
	s.faults = append(s.faults, &fault{k, cluster, node, at(from), at(until)})
	return s
}

func (s *story) ending(reason api.Reason) *story {
	s.job.last.Attempts[0].Reason = reason
	return s
}

// overlapping has the first attempt's member on n0 run on into the second attempt.
func (s *story) overlapping() *story {
	s.seen[0].Runs[0].Stopped, s.seen[0].Stopped = at(120), at(120)
	return s
}

func TestTheCheckerFindsEachKindOfBreach(t *testing.T) {
	overlap := []rule{stopsFirst, oneAtATime}
	for name, test := range map[string]struct {
		change func(*story)
		broken []rule
	}{
		"nothing wrong":         {func(*story) {}, nil},
		"lost":                  {func(s *story) { s.listed = nil }, []rule{nothingLost}},
		"stored twice":          {func(s *story) { s.listed = append(s.listed, s.listed[0]) }, []rule{nothingLost}},
		"never ended":           {func(s *story) { s.job.last.State = api.Queued }, []rule{nothingLost}},
		"state changed":         {func(s *story) { s.job.first.State = api.Failed }, []rule{oneEnding}},
		"a member failed":       {func(s *story) { s.seen[1].Runs[1].ExitCode = 1 }, []rule{trueResult}},
		"exit 0 on SIGTERM":     {func(s *story) { s.seen[1].Runs[1].Signalled = at(150) }, []rule{trueResult}},
		"retried too often":     {func(s *story) { *s.job.spec.MaxInterruptions = 0 }, []rule{retryLimits, retryLimits}},
		"claimed after cancel":  {func(s *story) { s.job.cancelled = at(50) }, []rule{cancelsStick}},
		"admitted late":         {func(s *story) { s.seen[0].Runs[1].Admitted = at(4) }, []rule{allOrNone}},
		"left before start":     {func(s *story) { s.seen[0].Runs[1].Vacated = at(2) }, []rule{allOrNone}},
		"a member ran twice":    {func(s *story) { s.seen[1].Runs = append(s.seen[1].Runs, s.seen[1].Runs[0]) }, []rule{oneAtATime}},
		"ran without leave":     {func(s *story) { s.job.last.Attempts[0].StartedAt = time.Time{} }, []rule{oneAtATime}},
		"wrong region":          {func(s *story) { s.seen[0].Spec.ClusterSelector = map[string]string{"region": "eu"} }, []rule{placement}},
		"interrupted unhurt":    {func(s *story) { s.faults[0].cluster = "c2" }, []rule{undisturbed}},
		"lost in a brief break": {func(s *story) { s.faults[0].until = at(75) }, []rule{undisturbed}},
		"lost in two that join": {func(s *story) { s.with(cutServer, "c1", "", 76, 95).faults[0].until = at(75) }, nil},
		"evicted in a stall":    {func(s *story) { s.ending(api.ReasonEvicted).with(stall, "c1", "", 70, 110) }, []rule{undisturbed}},
		"node lost too soon":    {func(s *story) { s.ending(api.ReasonNodeLost).with(freezeNode, "c1", "n0", 96, 120) }, []rule{undisturbed}},
		"deleted by a new leader": {func(s *story) {
			s.ending(api.ReasonPodDeleted).with(killAgent, "c1", "", 70, 70).job.spec.WhenCutOff = api.CutOffHold
		}, []rule{undisturbed}},
		"left beside a removed node": {func(s *story) { s.with(removeNode, "c1", "n0", 1, 2).seen[0].Runs[1].Vacated = at(2) }, []rule{allOrNone}},
		"left with its node":         {func(s *story) { s.with(removeNode, "c1", "n1", 1, 2).seen[0].Runs[1].Vacated = at(2) }, nil},

		"overlap with no agent too late": {func(s *story) { s.overlapping().with(killAgents, "c1", "", 95, 110) }, overlap},
		"overlap on a node not yet lost": {func(s *story) {
			s.overlapping().ending(api.ReasonCutOff).with(freezeNode, "c1", "n0", 96, 120)
		}, overlap},
		"overlap in a partition":          {func(s *story) { s.overlapping() }, overlap},
		"overlap with no agent":           {func(s *story) { s.overlapping().with(killAgents, "c1", "", 70, 110) }, nil},
		"overlap with no agent elsewhere": {func(s *story) { s.overlapping().with(killAgents, "c2", "", 70, 110) }, overlap},
		"overlap with no agent earlier":   {func(s *story) { s.overlapping().with(killAgents, "c1", "", 10, 40) }, overlap},
		"overlap on a silent node":        {func(s *story) { s.overlapping().with(freezeNode, "c1", "n0", 80, 120) }, nil},
		"overlap beside a silent node":    {func(s *story) { s.overlapping().with(freezeNode, "c1", "n1", 80, 120) }, overlap},
		"overlap of work that holds": {func(s *story) {
			s.overlapping().with(killAgents, "c1", "", 70, 110).job.spec.WhenCutOff = api.CutOffHold
		}, append(overlap, undisturbed)},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory()
			test.change(s)
			require.ElementsMatch(t, test.broken, brokenRules(&s.evidence))
		})
	}
}

func TestTheCheckerFindsOverlapsOfAMutexKey(t *testing.T) {
	s := newStory().overlapping()
	s.job.spec.MutexKey = "shared"
	second := *s.job
	second.id, s.seen[1].Workload = "second", "second"
	s.job.last.Attempts, second.last.Attempts = s.job.last.Attempts[:1], s.job.last.Attempts[1:]
	s.jobs = append(s.jobs, &second)
	require.Contains(t, brokenRules(&s.evidence), oneAtATime)

	second.spec.MutexKey = "another"
	require.NotContains(t, brokenRules(&s.evidence), oneAtATime)
}
