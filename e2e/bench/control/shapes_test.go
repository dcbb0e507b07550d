//go:build bench

package control

import (
	"flag"
	"testing"
	"time"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/e2e/bench/figure"
	"github.com/towline/towline/e2e/rig"
)

var shapes = flag.Int("shapes", 10_000, "different shapes that wait and do not fit")

// BenchmarkManyShapes uses a real agent, since it is the agent that weighs shapes.
func BenchmarkManyShapes(b *testing.B) {
	p := newPlane(b, rig.Options{Clusters: 1, Regions: []string{"eu"}})
	c := p.Clusters[0]
	c.Nodes(50, "32")
	agent := c.StartAgent()
	p.AwaitCluster(c, "is ready", func(c api.Cluster) bool { return c.Report.Nodes > 0 })

	claimTime := func() float64 {
		submitted := time.Now()
		w := p.AwaitState(p.Run(rig.Triplet(0)), api.Succeeded)
		return milliseconds(w.Attempts[0].ClaimedAt.Sub(submitted))
	}
	slowest := func() (ms float64) {
		for range 5 {
			ms = max(ms, claimTime())
		}
		return ms
	}
	var alone, fresh, known figure.Samples
	for range *figure.Rounds {
		alone.Add(slowest())
	}
	for round := range *figure.Rounds {
		specs := p.triplets(*shapes)
		for i := range specs {
			specs[i].Queue = "large"
			oversize(&specs[i], 1+round**shapes+i)
		}
		inParallel(p, batchClients, inBatches(specs), p.submitBatch)
		fresh.Add(claimTime())
		known.Add(slowest())
		p.cancelAll(api.Filter{Queue: "large"})
	}
	among := "Claim among " + count(*shapes) + " shapes that do not fit"
	figure.Print(b, "Claim with nothing else waiting: ms, slowest of 5", alone, "")
	figure.Print(b, among+", just submitted: ms", fresh, "under 1000")
	figure.Print(b, among+": ms, slowest of 5", known, "under 1000")
	figure.Print(b, "The agent's peak MB", figure.Samples{figure.Megabytes(b, agent.PID(), "VmHWM")}, "")
}
