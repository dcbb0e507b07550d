// Package dispatch compares ways of giving work to clusters, in virtual time. Every dispatcher gets
// the same arrivals, scheduler, node autoscaler, start-up times and retries. Times are whole seconds.
package dispatch

import (
	"math"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/room"
	"github.com/towline/towline/e2e/bench/trace"
)

const (
	minute = 60
	hour   = 60 * minute
	// never is later than any time, and safe to add to.
	never = math.MaxInt32
)

// Size is what a pod requests or a node offers.
type Size struct{ CPUs, GiB float64 }

func (s Size) resources(pods int64) room.Resources {
	return room.Resources{MilliCPU: int64(math.Round(s.CPUs * 1000)), Memory: int64(s.GiB * (1 << 30)), Pods: pods}
}

// Shape is a group's pods. The first is its orchestrator.
type Shape []Size

// merged returns the group as one pod.
func (s Shape) merged() Shape {
	var sum Size
	for _, size := range s {
		sum.CPUs, sum.GiB = sum.CPUs+size.CPUs, sum.GiB+size.GiB
	}
	return Shape{sum}
}

func (s Shape) sized() *room.Shape {
	pods := make([]api.Pod, len(s))
	for i, size := range s {
		pods[i].Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: size.resources(1).List()}}}
	}
	return room.NewShape(api.ShapeOf(pods), nil)
}

// Job is one workload. Shape is an index into Scenario.Shapes.
type Job struct{ Submit, Duration, Shape int }

// Site is a cluster.
type Site struct {
	Name string
	// Nodes is all that it may have, in the order that its node autoscaler prefers.
	Nodes []Size
	// Least is how many it starts with and always keeps.
	Least int
	// Stuck says that requests for nodes come to nothing. No dispatcher is told.
	Stuck bool
	// DiesAt, if above zero, is when it is lost for good, with its pods.
	DiesAt int
}

// Scenario is what every dispatcher is measured on.
type Scenario struct {
	// Jobs are in order of submission.
	Jobs   []Job
	Shapes []Shape
	Sites  []Site
	// PodStart runs from a group's last pod getting a node to the group running.
	PodStart, NodeStart int
	// The time from Warmup to Length is scored.
	Warmup, Length int
}

// newScenario has a large cluster that works, a medium one that dies two minutes into an hour,
// two thirds of the way through, and a small one that cannot grow.
func newScenario(hours int, large, medium, small Site) Scenario {
	large.Name, medium.Name, small.Name = "large", "medium", "small"
	medium.DiesAt, small.Stuck = hours*2/3*hour+2*minute, true
	return Scenario{
		Sites:    []Site{large, medium, small},
		PodStart: 40, NodeStart: 5 * minute,
		Warmup: hours / 6 * hour, Length: hours * hour,
	}
}

// Healthy returns the scenario without its faults.
func (s Scenario) Healthy() Scenario {
	sites := make([]Site, len(s.Sites))
	for i, site := range s.Sites {
		sites[i] = Site{Name: site.Name, Nodes: site.Nodes, Least: site.Least}
	}
	s.Sites = sites
	return s
}

// triplets are Airbyte's requests for orchestrator, source and destination: its fallback, API sources and database sources.
var triplets = []Shape{
	{{1, 2}, {0.5, 1}, {0.5, 1}},
	{{0.3, 2}, {0.8, 1}, {0.3, 1}},
	{{2, 2}, {1, 1}, {1, 1}},
}

// Spike is triplets that peak on the hour.
func Spike(hours int, seed uint64) Scenario {
	site := func(least, most int, size Size) Site {
		nodes := make([]Size, most)
		for i := range nodes {
			nodes[i] = size
		}
		return Site{Nodes: nodes, Least: least}
	}
	s := newScenario(hours, site(2, 60, Size{16, 64}), site(2, 40, Size{8, 32}), site(4, 20, Size{8, 32}))
	s.Shapes = triplets
	rng := rand.New(rand.NewPCG(seed, 1))
	load := trace.Spikes{OnTheHour: 300, Spread: 30, Between: 100, MedianDuration: 3 * minute}
	for _, job := range load.Generate(float64(s.Length), seed).Jobs {
		s.Jobs = append(s.Jobs, Job{int(job.Submit), int(math.Ceil(job.Duration)), rng.IntN(len(triplets))})
	}
	return s
}
