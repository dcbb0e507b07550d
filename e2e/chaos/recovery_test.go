package chaos

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/e2e/rig"
)

// BenchmarkRecovery measures, under default settings, the time from a fault until a kubelet
// starts the next workload. Each figure has a rig of its own: use -benchtime 1x, and -count to repeat.
func BenchmarkRecovery(b *testing.B) {
	measure := func(name string, recovery func(*testing.B) time.Duration) {
		b.Run(name, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				times = append(times, recovery(b))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(slices.Max(times).Seconds(), "s-to-recover")
		})
	}
	measure("agent killed", recoverFromAKilledAgent)
	measure("cluster dead", recoverFromADeadCluster)
	measure("Postgres restarted", recoverFromAPostgresRestart)
}

func startOf(c *rig.Cluster, id string) time.Time { return c.AwaitRunning(id, 3)[0].Started }

func requireUndisturbed(b *testing.B, r *rig.Rig, c *rig.Cluster, id string) {
	for _, run := range c.Runs(id) {
		require.True(b, run.Running() && run.Signalled.IsZero(), "%s was disturbed", run.Pod)
	}
	c.Finish(id)
	r.AwaitFirstTry(id)
}

// recoverFromAKilledAgent counts from the leader's death.
func recoverFromAKilledAgent(b *testing.B) time.Duration {
	r := rig.New(b, rig.Options{})
	c := r.Clusters[0]
	c.Nodes(2, "4")
	leader := c.StartAgent()
	running := r.Run(rig.Triplet(rig.Forever))
	c.AwaitRunning(running, 3)
	c.StartAgent()

	killed := time.Now()
	leader.Kill()
	took := startOf(c, r.Run(rig.Triplet(rig.Forever))).Sub(killed)

	requireUndisturbed(b, r, c, running)
	return took
}

// recoverFromADeadCluster counts from a death just after a sync, which leaves the whole lease to wait out.
func recoverFromADeadCluster(b *testing.B) time.Duration {
	r := rig.New(b, rig.Options{Clusters: 2})
	dying, other := r.Clusters[0], r.Clusters[1]
	dying.Nodes(1, "2")
	other.Nodes(1, "4")
	agent := dying.StartAgent()
	id := r.Run(rig.Triplet(rig.Forever))
	r.AwaitState(id, api.Claimed)

	killed := time.Now()
	agent.Kill()
	other.StartAgent()
	return startOf(other, id).Sub(killed)
}

// recoverFromAPostgresRestart counts from when Postgres accepts connections again.
func recoverFromAPostgresRestart(b *testing.B) time.Duration {
	const outage = 10 * time.Second // long enough for every back-off to have grown
	database := startDatabase(b)
	r := rig.New(b, rig.Options{DatabaseURL: database.URL()})
	c := r.Clusters[0]
	c.Nodes(2, "4")
	c.StartAgent()
	running := r.Run(rig.Triplet(rig.Forever))
	c.AwaitRunning(running, 3)

	require.NoError(b, database.Kill())
	time.Sleep(outage)
	require.NoError(b, database.Restart(b.Context()))
	back := time.Now()
	spec := rig.Triplet(rig.Forever)
	spec.IdempotencyKey = "after"
	next, err := insist(b.Context(), func(ctx context.Context) (api.Workload, error) { return r.Submit(ctx, spec) })
	require.NoError(b, err)
	took := startOf(c, next.ID).Sub(back)

	requireUndisturbed(b, r, c, running)
	return took
}
