package dispatch

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// site has nodes of four CPUs.
func site(name string, least, most int) Site {
	return Site{Name: name, Least: least, Nodes: slices.Repeat([]Size{{4, 16}}, most)}
}

const (
	whole   = iota // one pod that fills a node
	triplet        // three pods of one CPU
)

func scenario(jobs []Job, sites ...Site) Scenario {
	return Scenario{
		Jobs: jobs, Sites: sites, Shapes: []Shape{{{4, 1}}, {{1, 1}, {1, 1}, {1, 1}}},
		PodStart: 40, NodeStart: 300, Length: hour,
	}
}

func same(n int, job Job) []Job { return slices.Repeat([]Job{job}, n) }

func defaults(of intake) design {
	rivals := Rivals()
	return rivals[slices.IndexFunc(rivals, func(r Rival) bool { return r.defaults.intake == of })].defaults
}

func waitsOf(w *world) []int {
	var waits []int
	for _, work := range w.workloads {
		waits = append(waits, work.ranAt-work.Submit)
	}
	return waits
}

func underRival(s Scenario, d design) ([]int, Score) {
	w := newWorld(s)
	score := w.run(newRival(w, d))
	return waitsOf(w), score
}

func underTowline(s Scenario) ([]int, Score) {
	w := newWorld(s)
	score := w.run(newServer(w))
	return waitsOf(w), score
}

func TestEveryoneWaitsOnePodStartForFreeRoom(t *testing.T) {
	s := scenario([]Job{{5, 100, triplet}}, site("a", 1, 1))
	want := Score{P50: 40, P95: 40, P99: 40, P95WithWarmup: 40, NodeHours: 1, CPUHours: 4, NotRunning: 3 * 40 / (4 * 3600.0)}
	require.Equal(t, want, Towline(s).Score)
	for _, rival := range Rivals() {
		require.Equal(t, want, rival.Default(s).Score, rival.Name)
	}
}

func TestANodeIsPaidForFromItsRequestUntilTenIdleMinutesHavePassed(t *testing.T) {
	// Asked for at 10, ready at 310, busy until 450, last seen busy at 440, and removed at 1040.
	waits, score := underRival(scenario([]Job{{5, 100, whole}}, site("a", 0, 3)), defaults(compete))
	require.Equal(t, []int{345}, waits)
	require.InDelta(t, 1030, score.NodeHours*hour, 1e-6)
}

func TestTheAutoscalerAsksAtOnceForNoMoreThanPendingPodsNeed(t *testing.T) {
	s := scenario(same(4, Job{0, 100, triplet}), site("a", 0, 10))
	s.Length = 100
	_, score := underRival(s, defaults(compete))
	require.InDelta(t, 100, score.NodeHours*hour, 1e-6, "four orchestrators share a node")
	_, score = underRival(s, defaults(pollFree))
	require.InDelta(t, 400, score.NodeHours*hour, 1e-6, "pods of three CPUs do not")
}

func TestSlotsBoundLaunchesAndNotRunningWork(t *testing.T) {
	for _, of := range []intake{push, compete, prefetch, pollFree} {
		d := defaults(of)
		d.slots = 2
		waits, _ := underRival(scenario(same(5, Job{0, 1000, whole}), site("a", 5, 5)), d)
		require.Equal(t, []int{40, 40, 80, 80, 120}, waits)
	}
}

func TestPartialTripletsHoldRoomUntilTheyTimeOut(t *testing.T) {
	// Four orchestrators fill the only node, through five attempts of a minute.
	s := scenario(same(4, Job{0, 10, triplet}), site("a", 1, 1))
	d := defaults(compete)
	d.timeout = minute
	_, score := underRival(s, d)
	require.Equal(t, 4, score.Failed)
	require.Equal(t, 20, score.FailedAttempts)
	require.InDelta(t, 5*60/3600.0, score.Stranded, 1e-9)
	require.Equal(t, hour+overtime, score.P50, "failing does not shorten a wait")

	waits, score := underTowline(s)
	require.Equal(t, []int{40, 90, 140, 190}, waits)
	require.Zero(t, score.FailedAttempts)
}

func TestPrefetchHidesWorkFromAnIdleCluster(t *testing.T) {
	s := scenario(same(2, Job{0, 10, whole}), site("full", 0, 0), site("idle", 2, 2))
	d := defaults(prefetch)
	d.slots = 1
	// The full cluster polls first at even seconds, so an odd time lets the other find the work.
	d.hideTime = 301
	waits, _ := underRival(s, d)
	require.Equal(t, 301+40, waits[1])
	d.intake = pollFree
	waits, _ = underRival(s, d)
	require.Equal(t, 40, waits[1])
}

func TestPushFollowsItsWeights(t *testing.T) {
	d := defaults(push)
	for weighted, want := range map[bool][]int{false: {4, 4}, true: {6, 2}} {
		w := newWorld(scenario(same(8, Job{0, 100, whole}), site("a", 9, 9), site("b", 3, 3)))
		d.weighted = weighted
		w.tick(newRival(w, d))
		require.Equal(t, want, []int{len(w.clusters[0].groups), len(w.clusters[1].groups)})
	}
}

func TestPushStrandsWorkOnADeadClusterUnlessItSkipsIt(t *testing.T) {
	dying := site("a", 1, 1)
	dying.DiesAt = 1
	s := scenario([]Job{{10, 10, whole}}, dying, site("b", 1, 1))
	d := defaults(push)
	waits, _ := underRival(s, d)
	require.Equal(t, []int{2*hour + 10 + 40}, waits)
	d.skipDead = true
	waits, _ = underRival(s, d)
	require.Equal(t, []int{1 + lease - 10 + 40}, waits)
}

func TestWorkLostWithItsClusterWaitsFromItsFirstSubmission(t *testing.T) {
	dying := site("a", 1, 1)
	dying.DiesAt = 100
	s := scenario([]Job{{0, 500, whole}}, dying, site("b", 1, 1))
	waits, score := underRival(s, defaults(compete))
	require.Equal(t, []int{100 + 10*minute + 10 + 40}, waits)
	require.InDelta(t, 100+hour, score.NodeHours*hour, 1e-6)
	waits, score = underTowline(s)
	require.Equal(t, []int{100 + 15*minute + 10 + 40}, waits)
	require.Equal(t, 1, score.FailedAttempts)
}

func TestALaunchLostWithItsClusterWaitsForItsDeadline(t *testing.T) {
	dying := site("a", 1, 1)
	dying.DiesAt = 20
	s := scenario([]Job{{0, 500, whole}}, dying, site("b", 1, 1))
	d := defaults(pollFree)
	waits, _ := underRival(s, d)
	require.Equal(t, []int{30*minute + 10 + 40}, waits)
	d.prompt, d.timeout = true, minute
	waits, _ = underRival(s, d)
	require.Equal(t, []int{minute + 40 + 10 + 40}, waits)
}

func TestTowlineRecallsWorkFromAClusterThatCannotGrow(t *testing.T) {
	stuck := site("a", 0, 5)
	stuck.Stuck = true
	w := newWorld(scenario([]Job{{0, 100, whole}, {0, 100, whole}}, stuck, site("b", 1, 1)))
	s := newServer(w)
	for w.now < 30 {
		w.tick(s)
	}
	require.Len(t, w.clusters[0].groups, 1, "it waits there for a node")
	score := w.run(s)
	// The other cluster reports room at 140, and claims the work once it has been handed back.
	require.InDelta(t, 140+40, waitsOf(w)[1], 2)
	require.Zero(t, score.FailedAttempts)
}

func TestTowlineTakesUnstartedWorkFromADeadClusterAfterItsLease(t *testing.T) {
	dying, slow := site("a", 0, 1), site("b", 0, 1)
	dying.DiesAt = 20
	// Handed back at 50, seen by the other's autoscaler within a scan, and given a node 300 s later.
	waits, score := underTowline(scenario([]Job{{0, 100, whole}}, dying, slow))
	require.InDelta(t, 55+300+40, waits[0], 5)
	require.Zero(t, score.FailedAttempts)
}

func TestPlaceholdersBringNodesAndYieldToWork(t *testing.T) {
	w := newWorld(scenario([]Job{{0, 1000, whole}, {400, 10, whole}}, site("a", 1, 2)))
	s := newServer(w)
	a := s.agents[0]
	a.report.Settings.Min = 2
	for w.now < 400 {
		w.tick(s)
	}
	require.Len(t, a.ready, 2)
	require.Len(t, a.ready[1].placeholders, 1)
	require.InDelta(t, 305, a.decision.Inputs.NodeStartupSeconds, 5)
	w.tick(s)
	require.Empty(t, a.ready[1].placeholders)
	w.run(s)
	require.Equal(t, []int{40, 40}, waitsOf(w))
}

func TestARunRepeatsAndLeavesNoRoomBooked(t *testing.T) {
	s := Spike(1, 1)
	s.Jobs, s.Length, s.Sites[1].DiesAt = s.Jobs[:100], 10*minute, 5*minute
	w := newWorld(s)
	score := w.run(newServer(w))
	require.Zero(t, score.Failed)
	for _, c := range w.clusters {
		_, all, free := c.free.Totals()
		require.Equal(t, all, free)
	}
	require.Equal(t, score, Towline(s).Score)
}

func TestTheSearchFindsSettingsThatOnlyPayTogether(t *testing.T) {
	best, score := Rivals()[1].search(func(d design) Score {
		if d.slots >= 100 && d.timeout == minute {
			return Score{P95: 1, NodeHours: float64(d.slots)}
		}
		return Score{P95: 2}
	})
	require.Equal(t, "100 slots, timeout 1 min", best.String())
	require.Equal(t, Score{P95: 1, NodeHours: 100}, score)
}

func TestSizedLaysDaysOverEachOther(t *testing.T) {
	const header, nodes = "submit_s,duration_s,cpu,memory_gib\n", "name,cpu,memory_gib\nn,8,32\n"
	jobs := header + "20000,9000,2,4\n86410,5.5,1,2\n86420,7,2,4\n30,,1,2\n40,1,9,2\n"
	s, skipped, err := Sized(strings.NewReader(jobs), strings.NewReader(nodes), 24, 1)
	require.NoError(t, err)
	require.Equal(t, []Job{{10, 6, 1}, {20, 7, 0}, {20000, hour, 0}}, s.Jobs)
	require.Equal(t, []Shape{{{2, 4}}, {{1, 2}}}, s.Shapes)
	require.Equal(t, 2, skipped)

	_, _, err = Sized(strings.NewReader(header+"1,1,1,1\n"), strings.NewReader(nodes), 24, 1)
	require.ErrorContains(t, err, "arrives between hours 4 and 24")
	_, _, err = Sized(strings.NewReader(jobs), strings.NewReader("cpu,memory_gib\n0,4\n"), 24, 1)
	require.ErrorContains(t, err, "nodes: row 1")
}
