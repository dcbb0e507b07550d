package scaler_test

import (
	"encoding/json"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/scaler"
)

var midnight = time.Date(2027, time.January, 4, 0, 0, 0, 0, time.UTC)

// world is a queue and some clusters, moved a tick at a time.
type world struct {
	t      *testing.T
	timing scaler.Timing
	// now is the time since midnight.
	now      time.Duration
	since    time.Time
	clusters []*cluster
	// future is sorted by arrival.
	future, queue []workload
	// restart passes the state through JSON after every tick.
	restart bool
	// waits has one for each start.
	waits []time.Duration
}

type workload struct {
	lane              int64
	arrives, duration time.Duration
	announced         bool
	started           time.Duration
}

type cluster struct {
	scaler.Cluster
	startup time.Duration
	// ceiling is the most consumers that nodes can be had for, and fixed how many have room regardless.
	ceiling, fixed int
	// refuses is a lane that the cluster never claims from.
	refuses  int64
	asked    []time.Duration // when each consumer without room was asked for
	running  []workload
	decision scaler.Decision
}

func newWorld(t *testing.T, names ...string) *world {
	w := &world{t: t, timing: scaler.DefaultTiming()}
	for _, name := range names {
		w.clusters = append(w.clusters, &cluster{
			Name: name, Settings: scaler.DefaultSettings(),
			startup: 2 * time.Minute, ceiling: math.MaxInt,
		})
	}
	return w
}

// add makes n workloads like one, in lane 1 unless it names another.
func (w *world) add(n int, like workload) {
	like.lane = max(like.lane, 1)
	at := len(w.future)
	for at > 0 && w.future[at-1].arrives > like.arrives {
		at--
	}
	w.future = slices.Insert(w.future, at, slices.Repeat([]workload{like}, n)...)
}

// stream adds one workload each interval.
func (w *world) stream(from, to, interval, duration time.Duration) {
	for at := from; at < to; at += interval {
		w.add(1, workload{arrives: at, duration: duration})
	}
}

func (w *world) runUntil(end time.Duration) {
	for w.now < end {
		w.tick()
	}
}

// countsUntil returns the fleet's count at each tick.
func (w *world) countsUntil(end time.Duration) []int {
	var counts []int
	for w.now < end {
		w.tick()
		counts = append(counts, w.consumers())
	}
	return counts
}

func (w *world) consumers() int {
	total := 0
	for _, c := range w.clusters {
		total += c.decision.Consumers
	}
	return total
}

// lateUntil returns the share of starts that miss the first cluster's target.
func (w *world) lateUntil(end time.Duration) float64 {
	w.waits = nil
	w.runUntil(end)
	require.NotEmpty(w.t, w.waits)
	late := 0.0
	for _, wait := range w.waits {
		if wait > w.clusters[0].Settings.TargetLatency {
			late++
		}
	}
	return late / float64(len(w.waits))
}

func (w *world) tick() {
	w.now += w.timing.Tick
	o := scaler.Observation{Now: midnight.Add(w.now), Since: w.since, Lanes: []scaler.Lane{{ID: 1}, {ID: 2}}}
	w.since = o.Now
	for len(w.future) > 0 && w.future[0].arrives <= w.now {
		o.Lanes[w.future[0].lane-1].Arrived++
		w.queue, w.future = append(w.queue, w.future[0]), w.future[1:]
	}
	var names []string
	for _, c := range w.clusters {
		o.Clusters, names = append(o.Clusters, w.work(c)), append(names, c.Name)
	}
	o.Lanes[0].Clusters, o.Lanes[1].Clusters = names, names
	for _, job := range w.queue {
		lane := &o.Lanes[job.lane-1]
		lane.Waiting, lane.OldestWait = lane.Waiting+1, max(lane.OldestWait, w.now-job.arrives)
	}
	for _, job := range w.future {
		if job.arrives > w.now+w.timing.Lookahead() || !job.announced {
			break
		}
		o.Lanes[job.lane-1].Due = append(o.Lanes[job.lane-1].Due, scaler.Due{At: midnight.Add(job.arrives), Count: 1})
	}
	for i, d := range scaler.Decide(w.timing, o) {
		c := w.clusters[i]
		c.decision = d
		if w.restart {
			d.State = throughJSON(w.t, d.State)
		}
		if d.RecentChanged {
			c.State.Recent = d.State.Recent
		}
		if d.LearnedChanged {
			c.State.Learned = d.State.Learned
		}
	}
}

// work plays a cluster's agent and node autoscaler, and returns what they report.
func (w *world) work(c *cluster) scaler.Cluster {
	seen := c.Cluster
	c.running = slices.DeleteFunc(c.running, func(job workload) bool {
		done := job.started+job.duration <= w.now
		if done {
			seen.Finished = append(seen.Finished, scaler.Cohort{Age: job.duration, Count: 1})
		}
		return done
	})

	c.Supply = max(c.fixed, len(c.running), min(c.Supply, c.decision.Consumers))
	missing := max(0, c.decision.Consumers-c.Supply)
	for len(c.asked) < missing {
		c.asked = append(c.asked, w.now-w.timing.Tick)
	}
	for c.asked = c.asked[:missing]; len(c.asked) > 0 && w.now-c.asked[0] >= c.startup && c.Supply < c.ceiling; c.Supply++ {
		c.asked, seen.NodeStartups = c.asked[1:], []time.Duration{c.startup}
	}
	if seen.Supply = c.Supply; len(c.asked) > 0 {
		seen.UnplacedFor = w.now - c.asked[0]
	}

	for len(w.queue) > 0 && w.queue[0].lane != c.refuses && len(c.running) < min(c.Supply, c.Settings.Max) {
		job := w.queue[0]
		job.started = w.now
		w.queue, c.running, w.waits = w.queue[1:], append(c.running, job), append(w.waits, w.now-job.arrives)
		seen.Started = append(seen.Started, scaler.Cohort{Age: w.now - job.arrives, Count: 1})
	}
	for _, job := range c.running {
		seen.Running = append(seen.Running, scaler.Cohort{Age: w.now - job.started, Count: 1})
	}
	return seen
}

func toJSON(t require.TestingT, v any) []byte {
	text, err := json.Marshal(v)
	require.NoError(t, err)
	return text
}

func throughJSON(t require.TestingT, state scaler.State) (loaded scaler.State) {
	require.NoError(t, json.Unmarshal(toJSON(t, state), &loaded))
	return loaded
}
