package dispatch

import "slices"

// retryPauses is every dispatcher's retry policy: five attempts, this far apart.
var retryPauses = []int{10, 30, 90, 270}

// overtime is how long work may go on after the last arrival.
const overtime = 12 * hour

// dispatcher decides which cluster gets which workload, and when.
type dispatcher interface {
	// submit is called for a new workload, and for each retry.
	submit(*workload)
	// step is called once a second.
	step()
}

type workload struct {
	Job
	id       int
	failures int
	// ranAt is when the attempt that completed began to run.
	ranAt int
}

// group is one attempt.
type group struct {
	*workload
	cluster *cluster
	pods    []*pod
	// unbound counts the members that have no node, created yet or not.
	unbound int
	// placedAt is when its last member got a node.
	claimedAt, placedAt int
	over                bool
}

func (g *group) placed() bool { return g.placedAt != never }

// world is one run of a scenario.
type world struct {
	Scenario
	now       int
	clusters  []*cluster
	workloads []workload
	// arrived counts the workloads submitted so far, and open those that are not finished or failed.
	arrived, open int
	// ends and retries are keyed by time.
	ends    map[int][]*group
	retries map[int][]*workload
	meter   meter
}

func newWorld(s Scenario) *world {
	w := &world{Scenario: s, open: len(s.Jobs), ends: map[int][]*group{}, retries: map[int][]*workload{}}
	w.meter = meter{from: s.Warmup, to: s.Length}
	for i, job := range s.Jobs {
		w.workloads = append(w.workloads, workload{Job: job, id: i, ranAt: never})
	}
	for _, site := range s.Sites {
		w.clusters = append(w.clusters, newCluster(w, site))
	}
	return w
}

func (w *world) run(d dispatcher) Score {
	for w.now < w.Length || w.open > 0 && w.now < w.Length+overtime {
		w.tick(d)
	}
	return w.score()
}

func (w *world) tick(d dispatcher) {
	for _, g := range w.ends[w.now] {
		if !g.over && !g.cluster.dead {
			g.ranAt = g.placedAt + w.PodStart
			w.open--
			w.remove(g)
		}
	}
	for _, c := range w.clusters {
		c.advance()
	}
	for _, retry := range w.retries[w.now] {
		d.submit(retry)
	}
	for ; w.arrived < len(w.workloads) && w.workloads[w.arrived].Submit <= w.now; w.arrived++ {
		d.submit(&w.workloads[w.arrived])
	}
	d.step()
	for _, c := range w.clusters {
		c.schedule()
		c.autoscale()
		w.meter.charge(c, w.now)
	}
	delete(w.ends, w.now)
	delete(w.retries, w.now)
	w.now++
}

// claim opens an attempt of so many pods, none of them created yet.
func (w *world) claim(c *cluster, work *workload, members int) *group {
	g := &group{workload: work, cluster: c, unbound: members, claimedAt: w.now, placedAt: never}
	c.groups = append(c.groups, g)
	return g
}

// bound takes in that a member has got a node.
func (w *world) bound(g *group) {
	if g.unbound--; g.unbound == 0 {
		g.placedAt = w.now
		end := w.now + max(w.PodStart+g.Duration, 1)
		w.ends[end] = append(w.ends[end], g)
	}
}

// remove ends an attempt and frees its room.
func (w *world) remove(g *group) {
	g.over = true
	g.cluster.deletePods(g)
	g.cluster.groups = slices.DeleteFunc(g.cluster.groups, func(other *group) bool { return other == g })
}

// fail uses up one of a workload's attempts.
func (w *world) fail(work *workload) {
	if work.failures++; work.failures > len(retryPauses) {
		w.open--
		return
	}
	at := w.now + retryPauses[work.failures-1]
	w.retries[at] = append(w.retries[at], work)
}

// inTurn returns the i-th of n rivals for the same work. Another goes first each second.
func (w *world) inTurn(i, n int) int { return (w.now + i) % n }
