package queue

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// Both are too long to run out by themselves on a slow machine. Tests move time with pass.
const (
	lease          = 20 * time.Minute
	clusterTimeout = 10 * time.Hour
)

// rig is a store whose timers run only when the test says.
type rig struct {
	*Store
	t   require.TestingT
	ctx context.Context
}

func setup(t testing.TB, changes ...func(*Config)) *rig {
	config := Config{
		DatabaseURL: pgtest.URL(t), Connections: 8, Lease: lease, ClusterTimeout: clusterTimeout,
		Retention: time.Hour, MaxQueueDepth: 10_000_000, Logger: slog.New(slog.DiscardHandler),
	}
	for _, change := range changes {
		change(&config)
	}
	store, err := Open(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(store.Close)
	return &rig{Store: store, t: t, ctx: t.Context()}
}

func (r *rig) exec(sql string, args ...any) {
	_, err := r.users.Exec(r.ctx, sql, args...)
	require.NoError(r.t, err)
}

func (r *rig) count(from string, args ...any) (n int) {
	require.NoError(r.t, r.users.QueryRow(r.ctx, `SELECT count(*) FROM `+from, args...).Scan(&n))
	return n
}

// age makes everything that is stored older by d, as an outage of the control plane would.
func (r *rig) age(d time.Duration) {
	for _, sql := range []string{
		`UPDATE clock SET ticked_at = ticked_at - $1::interval`,
		`UPDATE clusters SET probed_at = probed_at - $1::interval, drain_deadline = drain_deadline - $1, heard_at = heard_at - $1,
			streak = streak || jsonb_strip_nulls(jsonb_build_object('since', (streak ->> 'since')::timestamptz - $1))`,
		`UPDATE waiting SET entered_at = entered_at - $1::interval, claimable_at = claimable_at - $1`,
		`UPDATE claims SET entered_at = entered_at - $1::interval, claimed_at = claimed_at - $1, started_at = started_at - $1,
			timed_from = timed_from - $1, unplaced_since = unplaced_since - $1`,
		`UPDATE workloads SET retry_at = retry_at - $1::interval, ended_at = ended_at - $1`,
		`UPDATE lanes SET used_at = used_at - $1::interval`,
		`UPDATE scaler SET decided_at = decided_at - $1::interval`,
	} {
		r.exec(sql, d)
	}
}

// pass lets d go by with the control plane up and only these agents in contact, and then sweeps.
func (r *rig) pass(d time.Duration, inContact ...*agent) {
	r.exec(`UPDATE clock SET uptime = uptime + $1::interval, ticked_at = ticked_at + $1`, d)
	r.age(d)
	for _, a := range inContact {
		a.sync(api.Sync{})
	}
	r.sweep()
}

func (r *rig) sweep() { require.NoError(r.t, r.Sweep(r.ctx)) }

type option = func(*api.Spec)

func spec(options ...option) api.Spec {
	s := api.Spec{Pods: []api.Pod{{Name: "main", Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "example.com/main:1"}}}}}}
	for _, o := range options {
		o(&s)
	}
	s.SetDefaults()
	return s
}

func region(name string) map[string]string { return map[string]string{"region": name} }

func in(name string) option      { return func(s *api.Spec) { s.ClusterSelector = region(name) } }
func onQueue(name string) option { return func(s *api.Spec) { s.Queue = name } }
func priority(n int32) option    { return func(s *api.Spec) { s.Priority = n } }
func mutex(key string) option    { return func(s *api.Spec) { s.MutexKey = key } }
func attempts(n int32) option    { return func(s *api.Spec) { s.MaxAttempts = &n } }
func holds(s *api.Spec)          { s.WhenCutOff = api.CutOffHold }

func (r *rig) submitMany(n int, options ...option) []string {
	stored, err := r.Submit(r.ctx, slices.Repeat([]api.Spec{spec(options...)}, n))
	require.NoError(r.t, err)
	return column(stored, func(w api.Workload) string { return w.ID })
}

func (r *rig) submit(options ...option) string { return r.submitMany(1, options...)[0] }

func (r *rig) ref(id string) Ref {
	ref, err := r.Find(r.ctx, id, nil)
	require.NoError(r.t, err)
	return ref
}

func (r *rig) get(id string) api.Workload {
	w, err := r.Get(r.ctx, r.ref(id))
	require.NoError(r.t, err)
	return w
}

func (r *rig) requireIs(id string, state api.State, reason api.Reason) {
	w := r.get(id)
	require.Equal(r.t, []string{string(state), string(reason)}, []string{string(w.State), string(w.Reason)}, w.Message)
}

func (r *rig) cancel(ids ...string) { require.NoError(r.t, r.Cancel(r.ctx, column(ids, r.ref), "ada")) }

// agent speaks the protocol for one cluster.
type agent struct {
	*rig
	name       string
	epoch, seq int64
	held       map[int64]bool
	// rooms is sent with every sync.
	rooms []api.LaneReport
}

// join registers a cluster, whose region is the first two letters of its name, and brings it to life.
func (r *rig) join(name string) *agent {
	_, err := r.CreateCluster(r.ctx, api.NewCluster{Name: name, Labels: region(name[:2])})
	require.NoError(r.t, err)
	a := &agent{rig: r, name: name}
	a.connect()
	a.sync(api.Sync{})
	return a
}

// connect is a restart: the agent remembers nothing.
func (a *agent) connect() {
	epoch, err := a.Connect(a.ctx, a.name, api.Hello{Installation: a.name})
	require.NoError(a.t, err)
	a.epoch, a.seq, a.held = epoch, 0, map[int64]bool{}
}

func (a *agent) sync(s api.Sync) api.Orders {
	for _, end := range s.Ends {
		delete(a.held, end.Attempt)
	}
	a.seq++
	s.Epoch, s.Seq, s.Held, s.Lanes = a.epoch, a.seq, slices.Collect(maps.Keys(a.held)), a.rooms
	orders, err := a.Sync(a.ctx, a.name, s)
	require.NoError(a.t, err)
	for _, c := range orders.Claims {
		a.held[c.Attempt] = true
	}
	return orders
}

func (a *agent) offer() api.Offer {
	board, err := a.Board(a.ctx)
	require.NoError(a.t, err)
	return board.Offer(a.name)
}

// take asks for n from each offered lane.
func (a *agent) take(n int, pending bool) []api.Claim {
	return a.sync(api.Sync{Claims: column(a.offer().Lanes, func(l api.Lane) api.ClaimRequest {
		return api.ClaimRequest{Lane: l.ID, Count: n, Pending: pending}
	})}).Claims
}

// claim takes the one workload that is first in the only lane.
func (a *agent) claim() api.Claim {
	claims := a.take(1, false)
	require.Len(a.t, claims, 1)
	return claims[0]
}

func (a *agent) start(claims ...api.Claim) api.Orders {
	return a.sync(api.Sync{Starts: column(claims, func(c api.Claim) api.Start { return api.Start{Attempt: c.Attempt} })})
}

func (a *agent) run() api.Claim {
	c := a.claim()
	require.Equal(a.t, []int64{c.Attempt}, a.start(c).Started)
	return c
}

func (a *agent) unplaced(claims ...api.Claim) {
	a.sync(api.Sync{Progress: column(claims, func(c api.Claim) api.Progress {
		return api.Progress{Attempt: c.Attempt, Unplaced: true, Message: "no node has room"}
	})})
}

var (
	success  = api.Verdict{Outcome: api.OutcomeSucceeded, Reason: api.ReasonCompleted}
	failure  = api.Verdict{Outcome: api.OutcomeFailed, Reason: api.ReasonMemberFailed, Message: "main exited 1"}
	eviction = api.Verdict{Outcome: api.OutcomeInterrupted, Reason: api.ReasonEvicted}
	noRoom   = api.Verdict{Outcome: api.OutcomeReturned, Reason: api.ReasonNoRoom}
	refusal  = api.Verdict{Outcome: api.OutcomeRefused, Reason: api.ReasonCreateDenied, Message: "denied by policy"}
)

func (a *agent) end(v api.Verdict, claims ...api.Claim) api.Orders {
	return a.sync(api.Sync{Ends: column(claims, func(c api.Claim) api.End { return api.End{Attempt: c.Attempt, Verdict: v} })})
}

// obey ends every attempt that has a stop, and returns the reasons by attempt.
func (a *agent) obey() map[int64]api.Reason {
	reasons := map[int64]api.Reason{}
	a.sync(api.Sync{Ends: column(a.sync(api.Sync{}).Stops, func(s api.Stop) api.End {
		reasons[s.Attempt] = s.Reason
		return api.End{Attempt: s.Attempt, Verdict: s.Verdict}
	})})
	return reasons
}

func (a *agent) status() api.Cluster {
	c, err := a.Cluster(a.ctx, a.name)
	require.NoError(a.t, err)
	return c
}

func stopped(reason api.Reason, claims ...api.Claim) map[int64]api.Reason {
	reasons := map[int64]api.Reason{}
	for _, c := range claims {
		reasons[c.Attempt] = reason
	}
	return reasons
}

func workloadsOf(claims []api.Claim) []string {
	return column(claims, func(c api.Claim) string { return c.Workload })
}
