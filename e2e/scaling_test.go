package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/e2e/rig"
)

var quickScaler = api.ScalerSettings{
	TargetLatency: new(api.Duration(2 * time.Second)), Cooldown: new(api.Duration(2 * time.Second)),
	StableWindow: new(api.Duration(2 * time.Second)), PanicWindow: new(api.Duration(time.Second)),
}

// mostAtOnce returns the most attempts that had room on nodes at one time.
func mostAtOnce(seen []rig.Seen) int {
	most := 0
	for _, s := range seen {
		at, together := s.Runs[0].Admitted, 0
		for _, other := range seen {
			for _, run := range other.Runs {
				if !run.Admitted.After(at) && (run.Vacated.IsZero() || run.Vacated.After(at)) {
					together++
					break
				}
			}
		}
		most = max(most, together)
	}
	return most
}

func TestConsumersFollowTheBacklogWithinMax(t *testing.T) {
	t.Parallel()
	for name, confine := range map[string]bool{"reading nodes": false, "without reading nodes": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, c := oneCluster(t, 10, "--scaler-tick", "500ms")
			settings := quickScaler
			settings.Max = new(5)
			r.Scale(c, settings)
			if confine {
				c.ConfineToNamespace()
			}
			c.StartAgent()
			require.Zero(t, r.AwaitCluster(c, "is ready", func(c api.Cluster) bool { return c.State == api.ClusterReady }).Consumers)

			ids := r.RunMany(15, rig.Triplet(rig.Forever))
			r.AwaitCluster(c, "has grown to its max", func(c api.Cluster) bool { return c.Consumers == 5 && c.Running == 5 })
			rig.Until(t, "all have run", func() bool { c.Finish(""); return len(r.Ran()) == 15 && len(c.Pods("")) == 0 })
			r.AwaitFirstTry(ids...)
			require.Equal(t, 5, mostAtOnce(r.Seen()), "there was room for 13")

			r.AwaitCluster(c, "has fallen to zero", func(c api.Cluster) bool { return c.Consumers == 0 })
			// Keep the scaler at zero, to show that the next workload does not wait for it.
			r.Scale(c, api.ScalerSettings{Activation: new(100), TargetLatency: new(api.Duration(time.Hour))})
			r.AwaitFirstTry(r.Run(rig.Triplet(0)))
		})
	}
}

func TestScalingInLeavesBusyConsumersAlone(t *testing.T) {
	t.Parallel()
	r, c := oneCluster(t, 3, "--scaler-tick", "500ms")
	r.Scale(c, quickScaler)
	c.StartAgent()
	ids := r.RunMany(3, rig.Triplet(rig.Forever))
	c.AwaitRunning("", 9)
	high := r.AwaitCluster(c, "has three consumers", func(c api.Cluster) bool { return c.Consumers >= 3 }).Consumers

	c.Finish(ids[0])
	c.Finish(ids[1])
	r.AwaitCluster(c, "has scaled in", func(c api.Cluster) bool { return c.Consumers < high })
	r.Scale(c, api.ScalerSettings{Max: new(0)})
	r.AwaitCluster(c, "has taken in its max", func(c api.Cluster) bool { return c.Consumers <= 1 })

	requireUndisturbed(t, c, ids[2])
	c.Finish(ids[2])
	r.AwaitFirstTry(ids...)
}
