package dispatch

import (
	"math"
	"slices"
)

// Score is what a dispatcher achieved after the warm-up.
type Score struct {
	// A wait runs from first submission until the attempt that completes is running.
	// A failed workload waits until the end of overtime.
	P50 int `json:"p50WaitSeconds"`
	P95 int `json:"p95WaitSeconds"`
	P99 int `json:"p99WaitSeconds"`
	// P95WithWarmup is over every workload, so it includes the time that Towline takes to learn.
	P95WithWarmup int `json:"p95WithWarmupSeconds"`
	// A node is paid for from when it is asked for.
	NodeHours float64 `json:"nodeHours"`
	CPUHours  float64 `json:"cpuHours"`
	// Failed workloads never completed. FailedAttempts timed out or were lost with their cluster.
	Failed         int `json:"failedWorkloads"`
	FailedAttempts int `json:"failedAttempts"`
	// Stranded is the share of ready nodes' CPU time held by groups with a member that had no node.
	// NotRunning adds the pod start that follows.
	Stranded   float64 `json:"strandedShare"`
	NotRunning float64 `json:"notRunningShare"`
}

// meter adds up the scored time's node-seconds and milliCPU-seconds.
type meter struct {
	from, to                               int
	nodes, paid, ready, stranded, starting int64
}

func (m *meter) charge(c *cluster, now int) {
	if now >= m.from && now < m.to && !c.dead {
		m.nodes += int64(len(c.ready) + len(c.booting))
		m.paid += c.paidCPU
		m.ready += c.readyCPU
	}
}

// hold counts the room that a pod has held until now without running.
func (m *meter) hold(p *pod, podStart, now int) {
	scored := func(from, to int) int64 { return int64(max(0, min(to, now, m.to)-max(from, m.from))) }
	placedAt := p.group.placedAt
	m.stranded += p.needs.Requests.MilliCPU * scored(p.boundAt, placedAt)
	m.starting += p.needs.Requests.MilliCPU * scored(placedAt, placedAt+podStart)
}

func (w *world) score() Score {
	for _, c := range w.clusters {
		for _, g := range c.groups {
			c.deletePods(g)
		}
	}
	m := w.meter
	s := Score{
		NodeHours: float64(m.nodes) / hour, CPUHours: float64(m.paid) / 1000 / hour,
		Stranded:   float64(m.stranded) / float64(max(m.ready, 1)),
		NotRunning: float64(m.stranded+m.starting) / float64(max(m.ready, 1)),
	}
	var all, scored []int
	for _, work := range w.workloads {
		wait := min(work.ranAt, w.Length+overtime) - work.Submit
		if all = append(all, wait); work.Submit < w.Warmup {
			continue
		}
		scored = append(scored, wait)
		s.FailedAttempts += work.failures
		if work.ranAt == never {
			s.Failed++
		}
	}
	s.P50, s.P95, s.P99 = percentile(scored, 0.5), percentile(scored, 0.95), percentile(scored, 0.99)
	s.P95WithWarmup = percentile(all, 0.95)
	return s
}

// percentile is by nearest rank. It sorts waits.
func percentile(waits []int, q float64) int {
	if len(waits) == 0 {
		return 0
	}
	slices.Sort(waits)
	return waits[int(math.Ceil(q*float64(len(waits))))-1]
}
