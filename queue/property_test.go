package queue

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/towline/towline/controlplane/api"
)

// requireSound checks that every open workload is in exactly one place, and no other is in any.
func (r *rig) requireSound() {
	require.Zero(r.t, r.count(`workloads w WHERE (state = 'open')::int <>
		(SELECT count(*) FROM waiting WHERE workload = seq AND lane = w.lane) + (SELECT count(*) FROM claims WHERE workload = seq) +
		(retry_at IS NOT NULL)::int + (SELECT count(*) FROM mutexes WHERE state = 'open' AND (queue, key) = (w.queue, mutex_key) AND holder <> seq)`),
		"workloads are lost or doubled")
	require.Zero(r.t, r.count(`mutexes JOIN workloads ON seq = holder WHERE state <> 'open'`), "keys are held by finished workloads")
}

// modelled is what the rules say of one workload, where clusters refuse nothing.
type modelled struct {
	id                      string
	spec                    api.Spec
	state                   api.State
	failures, interruptions int32
	cancelled               bool
	cluster                 string
	attempt                 int64
}

func (w *modelled) end(outcome api.Outcome) {
	w.state, w.attempt = api.Queued, 0
	switch outcome {
	case api.OutcomeFailed:
		w.failures++
	case api.OutcomeInterrupted:
		w.interruptions++
	}
	switch {
	case outcome == api.OutcomeSucceeded:
		w.state = api.Succeeded
	case w.cancelled:
		w.state = api.Cancelled
	case w.failures == *w.spec.MaxAttempts || w.interruptions > *w.spec.MaxInterruptions:
		w.state = api.Failed
	}
}

// machine drives the queue and the model side by side. rapid calls its exported methods.
type machine struct {
	rig       *rig
	agents    []*agent
	workloads []*modelled
	// claims holds every claim that was ever made, so that reports are often stale or foreign.
	claims []api.Claim
}

// pick draws an index, which reads better in a failure's log than the value would.
func pick[T any](t *rapid.T, label string, from []T) T {
	return from[rapid.IntRange(0, len(from)-1).Draw(t, label)]
}

func (m *machine) anyAgent(t *rapid.T) *agent { return pick(t, "agent", m.agents) }

// anyReport returns the workload too, if the attempt is open on that agent's cluster.
func (m *machine) anyReport(t *rapid.T) (*agent, api.Claim, *modelled) {
	if len(m.claims) == 0 {
		t.Skip()
	}
	c := m.claims[len(m.claims)-1-rapid.IntRange(0, len(m.claims)-1).Draw(t, "claim")]
	w := m.workloads[slices.IndexFunc(m.workloads, func(w *modelled) bool { return w.id == c.Workload })]
	a := m.agents[slices.IndexFunc(m.agents, func(a *agent) bool { return a.name == w.cluster })]
	if rapid.IntRange(0, 4).Draw(t, "foreign") == 4 {
		a = m.anyAgent(t)
	}
	if w.attempt != c.Attempt || w.cluster != a.name {
		return a, c, nil
	}
	return a, c, w
}

func (m *machine) Submit(t *rapid.T) {
	for range rapid.IntRange(1, 3).Draw(t, "count") {
		options := []option{
			attempts(rapid.Int32Range(1, 2).Draw(t, "attempts")),
			mutex(rapid.SampledFrom([]string{"", "m", "n"}).Draw(t, "mutex")),
			pick(t, "kind", []option{priority(0), in("eu"), holds}),
			func(s *api.Spec) { s.MaxInterruptions = new(int32(1)) },
		}
		m.workloads = append(m.workloads, &modelled{id: m.rig.submit(options...), spec: spec(options...), state: api.Queued})
	}
}

func (m *machine) Claim(t *rapid.T) {
	a := m.anyAgent(t)
	want := map[string]*modelled{}
	keys := map[string]bool{}
	for _, w := range m.workloads {
		blocked := w.spec.MutexKey != "" && keys[w.spec.MutexKey]
		keys[w.spec.MutexKey] = keys[w.spec.MutexKey] || !w.state.Final()
		if w.state == api.Queued && !blocked && (w.spec.ClusterSelector == nil || a.name == "eu-1") {
			want[w.id] = w
		}
	}
	claims := a.take(99, false)
	require.ElementsMatch(t, slices.Collect(maps.Keys(want)), workloadsOf(claims))
	for _, c := range claims {
		for _, earlier := range m.claims {
			require.NotEqual(t, earlier.Attempt, c.Attempt)
			require.True(t, earlier.Workload != c.Workload || earlier.Attempt < c.Attempt)
		}
		w := want[c.Workload]
		w.state, w.cluster, w.attempt = api.Claimed, a.name, c.Attempt
		m.claims = append(m.claims, c)
	}
}

func (m *machine) Start(t *rapid.T) {
	a, c, w := m.anyReport(t)
	accepted := len(a.start(c).Started) == 1
	require.Equal(t, w != nil && !w.cancelled, accepted)
	if accepted {
		w.state = api.Running
	}
}

func (m *machine) End(t *rapid.T) {
	a, c, w := m.anyReport(t)
	verdict := rapid.SampledFrom([]api.Verdict{failure, eviction, success, noRoom}).Draw(t, "verdict")
	if a.end(verdict, c); w != nil {
		w.end(verdict.Outcome)
	}
}

func (m *machine) Cancel(t *rapid.T) {
	if len(m.workloads) == 0 {
		t.Skip()
	}
	w := pick(t, "workload", m.workloads)
	m.rig.cancel(w.id)
	if w.cancelled = true; w.state == api.Queued {
		w.state = api.Cancelled
	}
}

func (m *machine) Restart(t *rapid.T) {
	a := m.anyAgent(t)
	var want []string
	for _, w := range m.workloads {
		if w.attempt != 0 && w.cluster == a.name {
			want = append(want, w.id)
		}
	}
	a.connect()
	require.ElementsMatch(t, want, workloadsOf(a.sync(api.Sync{}).Claims))
}

func (m *machine) Partition(t *rapid.T) {
	heard, long := m.anyAgent(t), rapid.Bool().Draw(t, "long")
	if long {
		m.rig.pass(clusterTimeout, heard)
	} else {
		m.rig.pass(lease, heard)
	}
	for _, w := range m.workloads {
		switch {
		case w.cluster == heard.name:
		case w.state == api.Claimed:
			w.end(api.OutcomeReturned)
		case w.state == api.Running && long && w.spec.WhenCutOff != api.CutOffHold:
			w.end(api.OutcomeInterrupted)
		}
	}
}

func (m *machine) Check(t *rapid.T) {
	page, err := m.rig.List(m.rig.ctx, api.ListOptions{Limit: api.MaxPageSize}, nil)
	require.NoError(t, err)
	slices.Reverse(page.Items)
	require.Equal(t,
		column(m.workloads, func(w *modelled) api.State { return w.state }),
		column(page.Items, func(w api.Workload) api.State { return w.State }))
	m.rig.requireSound()
}

func TestQueueAgreesWithAModelOfItsRules(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "25", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			require.NoError(t, flag.Set(name, value))
		}
	}
	r := setup(t)
	rapid.Check(t, func(t *rapid.T) {
		r.t = t
		r.exec(`DELETE FROM clusters; DELETE FROM workloads; DELETE FROM waiting; DELETE FROM claims; DELETE FROM mutexes`)
		t.Repeat(rapid.StateMachineActions(&machine{rig: r, agents: []*agent{r.join("eu-1"), r.join("us-1")}}))
	})
}

func TestRacingSubmissionsClaimsAndCancelsLoseNothingAndShareNoKey(t *testing.T) {
	t.Parallel()
	r := setup(t)
	var holders sync.Map
	submitted := make(chan struct{})
	var submitters, workers sync.WaitGroup
	for i := range 3 {
		submitters.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(i)))
			for range 40 {
				key := []string{"", "m", "n"}[random.IntN(3)]
				ids := r.submitMany(2, mutex(key), attempts(2))
				if random.IntN(2) == 0 {
					r.cancel(ids[random.IntN(2)])
				}
			}
		})
		a := r.join(fmt.Sprint("eu-", i))
		workers.Go(func() {
			random := rand.New(rand.NewPCG(2, uint64(i)))
			for {
				claims := a.take(3, false)
				for _, c := range claims {
					_, taken := holders.LoadOrStore(cmp.Or(c.Spec.MutexKey, c.Workload), true)
					assert.False(t, taken, "two attempts are open for one workload or key")
				}
				a.start(claims...)
				for _, c := range claims {
					holders.Delete(cmp.Or(c.Spec.MutexKey, c.Workload))
				}
				a.end([]api.Verdict{success, success, eviction, noRoom}[random.IntN(4)], claims...)
				r.sweep()
				select {
				case <-submitted:
					if r.count("waiting") == 0 {
						return
					}
				default:
				}
			}
		})
	}
	submitters.Wait()
	close(submitted)
	workers.Wait()
	r.requireSound()
	require.Equal(t, 240, r.count("workloads WHERE state <> 'open'"))
	require.Zero(t, r.count("mutexes"))
}
