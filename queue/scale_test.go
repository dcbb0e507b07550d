package queue

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/controlplane/scaler"
)

func (r *rig) observed() (o scaler.Observation) {
	require.NoError(r.t, transact(r.ctx, r.agents, func(tx *txn) (err error) {
		o, err = r.observe(r.ctx, tx, scaler.DefaultTiming().Lookahead())
		return err
	}))
	return o
}

func TestScalerSeesEachEventOnceAndOnlyDemandThatAClusterCanServe(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a, drained := r.join("eu-1"), r.join("eu-2")
	require.NoError(t, r.Drain(r.ctx, drained.name, nil))
	r.submitMany(50, in("us"))
	r.submitMany(5)
	r.submitMany(3, mutex("m"))
	r.age(time.Hour)
	claims := a.take(4, false)
	a.start(claims[:2]...)
	r.age(10 * time.Hour)
	a.end(success, claims[0])
	a.end(noRoom, claims[3])
	a.sync(api.Sync{Report: api.ClusterReport{Supply: 7, NodeStartups: []api.Duration{api.Duration(time.Minute)}}})

	o := r.observed()
	require.Len(t, o.Lanes, 1)
	require.Equal(t, scaler.Lane{ID: claims[0].Lane, Clusters: []string{"eu-1"}, Waiting: 3, Arrived: 6, OldestWait: o.Lanes[0].OldestWait}, o.Lanes[0])
	require.InEpsilon(t, 11*time.Hour, o.Lanes[0].OldestWait, 0.05)
	require.Len(t, o.Clusters, 1)
	c := o.Clusters[0]
	for want, got := range map[scaler.Cohort][][]scaler.Cohort{
		{Age: time.Hour, Count: 2}:      {c.Started},
		{Age: 10 * time.Hour, Count: 1}: {c.Finished, c.Running},
		{Age: 11 * time.Hour, Count: 1}: {c.Held},
	} {
		for _, cohorts := range got {
			require.Len(t, cohorts, 1)
			require.Equal(t, want.Count, cohorts[0].Count)
			require.InEpsilon(t, want.Age, cohorts[0].Age, 0.05)
		}
	}
	require.Equal(t, 7, c.Supply)
	require.Equal(t, []time.Duration{time.Minute}, c.NodeStartups)

	o = r.observed()
	c = o.Clusters[0]
	require.Zero(t, o.Lanes[0].Arrived+len(c.Started)+len(c.Finished)+len(c.NodeStartups))
}

func TestOneReplicaScalesEachTickAndAnotherCarriesOnFromItsState(t *testing.T) {
	t.Parallel()
	r := setup(t)
	other := setup(t, func(c *Config) { c.DatabaseURL = r.config.DatabaseURL })
	timing := scaler.Timing{Tick: time.Hour, Hour: 1800 * time.Hour}
	a := r.join("eu-1")
	require.NoError(t, r.Scale(r.ctx, timing))
	require.Zero(t, a.sync(api.Sync{}).Scale.Consumers)

	r.submitMany(40)
	require.NoError(t, other.Scale(r.ctx, timing))
	require.False(t, a.offer().SyncNow, "the tick was taken")
	r.age(timing.Tick)
	require.NoError(t, other.Scale(r.ctx, timing))
	require.True(t, a.offer().SyncNow)
	scale := a.sync(api.Sync{}).Scale
	require.Positive(t, scale.Consumers)
	require.Equal(t, []api.LaneShare{{Lane: a.offer().Lanes[0].ID, Share: 1}}, scale.Expected)
	require.False(t, a.offer().SyncNow)

	decisions, err := r.Decisions(r.ctx, a.name, 10)
	require.NoError(t, err)
	require.Equal(t, []int{scale.Consumers, 0}, column(decisions, func(d api.ScalerDecision) int { return d.Consumers }))
	require.JSONEq(t, jsonOf(t, other.observed().Clusters[0].State), jsonOf(t, r.observed().Clusters[0].State))
}

func jsonOf(t *testing.T, state scaler.State) string {
	encoded, err := json.Marshal(state)
	require.NoError(t, err)
	return string(encoded)
}
