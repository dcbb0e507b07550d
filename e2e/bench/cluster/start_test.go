//go:build bench

package cluster

import (
	"slices"
	"testing"
	"time"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/e2e/bench/figure"
	"github.com/towline/towline/e2e/rig"
)

// Plain pods are timed with no agent running, so that they do not pay for its watches.

func BenchmarkBurst(b *testing.B) {
	const groups = 500
	r, c := stack(b, 50, "32")
	spec := rig.Triplet(time.Second)
	var plain, burst, sustained, plainWrites, ourWrites figure.Samples
	for range *figure.Rounds {
		before := writes(b, c)
		plain.Add(groups / timed(b, c, 3*groups, func() { plainPods(b, c, groups, spec) }).started.Seconds())
		plainWrites.Add((writes(b, c) - before) / groups)
		removePlainPods(b, c)

		agent := startAgent(r, c)
		r.AwaitFirstTry(r.Run(rig.Triplet(0)))
		awaitClean(b, c)
		before, began := writes(b, c), time.Now()
		burst.Add(groups / timed(b, c, 3*groups, func() { r.RunMany(groups, spec) }).started.Seconds())
		awaitClean(b, c)
		sustained.Add(groups / time.Since(began).Seconds())
		ourWrites.Add((writes(b, c) - before) / groups)
		agent.Quit()
	}
	figure.Print(b, "Burst of 500 triplets: plain pods, groups started a second", plain, "")
	figure.Print(b, "Burst of 500 triplets: Towline", burst, "")
	figure.Print(b, "Burst of 500 triplets: Towline over plain pods", burst.Over(plain), "0.75 or more")
	figure.Print(b, "Sustained, until nothing is left: groups a second", sustained, "")
	figure.Print(b, "Sustained over plain pods' start rate", sustained.Over(plain), "")
	figure.Print(b, "API writes a triplet: plain pods, without clean-up", plainWrites, "")
	figure.Print(b, "API writes a triplet: Towline, until nothing is left", ourWrites, "24 or fewer")
}

func BenchmarkIdle(b *testing.B) {
	r, c := stack(b, 50, "32")
	spec := rig.Triplet(100 * time.Millisecond)
	median := func(launch, settle func()) float64 {
		var waits figure.Samples
		for range 31 {
			waits.Add(timed(b, c, 3, launch).started.Seconds() * 1000)
			settle()
		}
		return waits.Quantile(0.5)
	}
	var plain, ours figure.Samples
	for range *figure.Rounds {
		plain.Add(median(func() { plainPods(b, c, 1, spec) }, func() { removePlainPods(b, c) }))
		agent := startAgent(r, c)
		ours.Add(median(func() { r.Run(spec) }, func() { awaitClean(b, c) }))
		agent.Quit()
	}
	figure.Print(b, "Idle, ms from submission to all running: plain pods", plain, "")
	figure.Print(b, "Idle, ms from submission to all running: Towline", ours, "")
	figure.Print(b, "Idle: Towline over plain pods", ours.Over(plain), "2.0 or less")
}

func BenchmarkOverload(b *testing.B) {
	const best = 20 * time.Second // ten waves of 13
	r, c := stack(b, 10, "4")
	startAgent(r, c)
	var ratios figure.Samples
	for range *figure.Rounds {
		ratios.Add(timed(b, c, 360, func() { r.RunMany(120, rig.Triplet(2*time.Second)) }).stopped.Seconds() / best.Seconds())
		awaitClean(b, c)
	}
	figure.Print(b, "120 triplets of 2 s on 40 CPUs: time over the best possible", ratios, "1.10 or less")
}

func BenchmarkLargeGroup(b *testing.B) {
	r, c := stack(b, 50, "32")
	spec := rig.Single("1", time.Second)
	spec.Pods[0].Replicas = new(int32(256))
	var plain, ours figure.Samples
	for range *figure.Rounds {
		plain.Add(timed(b, c, 256, func() { plainPods(b, c, 1, spec) }).started.Seconds())
		removePlainPods(b, c)
		agent := startAgent(r, c)
		ours.Add(timed(b, c, 256, func() { r.Run(spec) }).started.Seconds())
		awaitClean(b, c)
		agent.Quit()
	}
	figure.Print(b, "One group of 256, s until all run: plain pods", plain, "")
	figure.Print(b, "One group of 256, s until all run: Towline", ours, "")
}

func BenchmarkReplacingPlaceholders(b *testing.B) {
	r, c := stack(b, 50, "3")
	startAgent(r, c, c.KeepWarm()...)
	r.Scale(c, api.ScalerSettings{Min: new(50), Max: new(50)})
	r.AwaitFirstTry(r.Run(rig.Triplet(0)))
	var placed, running figure.Samples
	for range *figure.Rounds {
		rig.Until(b, "placeholders run on every CPU", func() bool {
			running := slices.DeleteFunc(c.Kubelet.Record(), func(run kubelet.Run) bool { return !run.Running() })
			return len(running) == 150 && len(c.Pods("")) == 0
		})
		before, began := len(c.Kubelet.Record()), time.Now()
		ids := r.RunMany(50, rig.Triplet(rig.Forever))
		c.AwaitRunning("", 150)
		var admitted, started time.Duration
		for _, run := range c.Kubelet.Record()[before:] {
			if run.Labels[api.LabelWorkload] != "" && !run.Started.IsZero() {
				admitted, started = max(admitted, run.Admitted.Sub(began)), max(started, run.Started.Sub(began))
			}
		}
		placed.Add(admitted.Seconds())
		running.Add(started.Seconds())
		c.Finish("")
		r.AwaitFirstTry(ids...)
	}
	figure.Print(b, "150 pods in place of placeholders, s until all are admitted", placed, "2 or less")
	figure.Print(b, "150 pods in place of placeholders, s until all run", running, "")
}
