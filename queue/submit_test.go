package queue

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
)

func keyed(key string) option { return func(s *api.Spec) { s.IdempotencyKey = key } }

func TestIdempotencyKeyGivesTheSameWorkloadOrAConflict(t *testing.T) {
	t.Parallel()
	r := setup(t)
	ids := make([]string, 8)
	var racing sync.WaitGroup
	for i := range ids {
		racing.Go(func() {
			stored, err := r.Submit(r.ctx, []api.Spec{spec(keyed("k"))})
			if assert.NoError(t, err) {
				ids[i] = stored[0].ID
			}
		})
	}
	racing.Wait()
	require.Len(t, slices.Compact(append(ids, r.submitMany(2, keyed("k"))...)), 1)
	require.NotEqual(t, ids[0], r.submit(keyed("k"), onQueue("other")))

	_, err := r.Submit(r.ctx, []api.Spec{spec(), spec(keyed("k"), priority(1))})
	require.Equal(t, 409, api.StatusOf(err))
	require.Equal(t, 2, r.count("workloads"), "a batch is stored all or none")
}

func TestOneBadSubmissionDoesNotFailThoseThatShareItsCommit(t *testing.T) {
	t.Parallel()
	r := setup(t)
	r.submit(keyed("k"))
	unstorable := func(s *api.Spec) { s.Name = "\x00" }
	group := column([]api.Spec{spec(), spec(keyed("k"), priority(1)), spec(), spec(unstorable), spec()}, func(s api.Spec) *submission {
		w, err := encode(&s)
		require.NoError(t, err)
		return &submission{workloads: []*newWorkload{w}, done: make(chan error, 1)}
	})
	r.commitGroup(r.ctx, slices.Clone(group[:3]))
	r.commitGroup(r.ctx, slices.Clone(group[3:]))
	require.Equal(t, []bool{true, false, true, false, true}, column(group, func(s *submission) bool { return <-s.done == nil }))
	require.Equal(t, 4, r.count("waiting"))
}

func TestMutexKeyRunsOneAtATimeInOrderAndIsKeptThroughRetries(t *testing.T) {
	t.Parallel()
	r := setup(t)
	eu, us := r.join("eu-1"), r.join("us-1")
	first, cancelled, third := r.submit(mutex("m"), attempts(2)), r.submit(mutex("m")), r.submit(mutex("m"), priority(9))
	c := eu.run()
	require.Equal(t, first, c.Workload)
	r.requireIs(third, api.Queued, api.ReasonWaitingForMutex)
	require.Contains(t, r.get(third).Message, first)

	unrelated := []string{r.submit(mutex("n")), r.submit(mutex("m"), onQueue("other"))}
	require.ElementsMatch(t, unrelated, workloadsOf(us.take(9, false)))

	r.cancel(cancelled)
	eu.end(failure, c)
	c = us.run()
	require.Equal(t, first, c.Workload)
	r.cancel(first)
	require.Empty(t, eu.offer().Lanes, "the key is held until the pods have stopped")
	us.obey()
	c = eu.run()
	require.Equal(t, third, c.Workload)
	eu.end(success, c)
	require.Equal(t, 2, r.count("mutexes"))
}

func TestListFiltersAndPages(t *testing.T) {
	t.Parallel()
	r := setup(t)
	a := r.join("eu-1")
	done := r.submit()
	a.end(success, a.run())
	running := r.submit()
	a.run()
	claimed := r.submit()
	a.claim()
	tagged := r.submit(onQueue("b"), func(s *api.Spec) { s.Name, s.Labels = "it's 100%", map[string]string{"team": "x", "env": "y"} })
	queued := r.submit()

	for i, c := range []struct {
		filter api.Filter
		scope  Scope
		want   []string
	}{
		{want: []string{queued, tagged, claimed, running, done}},
		{filter: api.Filter{States: []api.State{api.Queued}}, want: []string{queued, tagged}},
		{filter: api.Filter{States: []api.State{api.Succeeded, api.Claimed}}, want: []string{claimed, done}},
		{filter: api.Filter{Cluster: "eu-1"}, want: []string{claimed, running, done}},
		{filter: api.Filter{Cluster: "eu-1", States: []api.State{api.Queued, api.Running}}, want: []string{running}},
		{filter: api.Filter{Cluster: "us-1"}},
		{filter: api.Filter{Queue: "b"}, want: []string{tagged}},
		{filter: api.Filter{Name: "it's 100%"}, want: []string{tagged}},
		{filter: api.Filter{Labels: map[string]string{"team": "x"}}, want: []string{tagged}},
		{filter: api.Filter{Labels: map[string]string{"team": "x", "env": "z"}}},
		{filter: api.Filter{Queue: "b", Labels: map[string]string{"team": "x"}}, want: []string{tagged}},
		{filter: api.Filter{Queue: "default", Cluster: "eu-1"}, want: []string{claimed, running, done}},
		{filter: api.Filter{Queue: "b", Cluster: "eu-1"}},
		{scope: Scope{"default"}, filter: api.Filter{Labels: map[string]string{"team": "x"}}},
		{scope: Scope{"b", "c"}, want: []string{tagged}},
		{scope: Scope{"b"}, filter: api.Filter{Queue: "default"}},
		{scope: Scope{}},
	} {
		var got []string
		for options := (api.ListOptions{Filter: c.filter, Limit: 2}); ; {
			page, err := r.List(r.ctx, options, c.scope)
			require.NoError(t, err)
			got = append(got, column(page.Items, func(w api.Workload) string { return w.ID })...)
			if options.Cursor = page.Next; page.Next == "" {
				break
			}
		}
		require.Equal(t, c.want, got, "case %d", i)
	}

	_, err := r.List(r.ctx, api.ListOptions{Labels: map[string]string{"": "b"}, Limit: 2}, Scope{"default"})
	require.ErrorContains(t, err, "empty key")
}

func TestAPrefixFindsAWorkloadOnlyIfItIsUniqueInScope(t *testing.T) {
	t.Parallel()
	r := setup(t)
	for i, queue := range []string{"a", "b"} {
		r.exec(`UPDATE workloads SET id = $2 WHERE id = $1`, r.submit(onQueue(queue)), fmt.Sprintf("abcdef01-%d000-4000-8000-000000000000", i))
	}
	_, err := r.Find(r.ctx, "abcdef01-", nil)
	require.Equal(t, 409, api.StatusOf(err))
	ref, err := r.Find(r.ctx, "ABCD", Scope{"b"})
	require.NoError(t, err)
	require.Equal(t, r.ref("abcdef01-1"), ref)
	for _, id := range []string{"abcdef01-0", "abcdef011", "%", strings.Repeat("a", 37)} {
		_, err = r.Find(r.ctx, id, Scope{"b"})
		require.Equal(t, 404, api.StatusOf(err), id)
	}
}

func TestRetentionLeavesOnlyWhatOpenWorkNeeds(t *testing.T) {
	t.Parallel()
	r := setup(t)
	eu, us := r.join("eu-1"), r.join("us-1")
	r.submit(priority(1), keyed("k"))
	eu.end(success, eu.run())
	refused := r.submit(attempts(2))
	eu.end(refusal, eu.claim())
	require.NoError(t, r.prune(r.ctx))
	require.Equal(t, 2, r.count("workloads"))

	r.age(72 * time.Hour)
	require.NoError(t, r.prune(r.ctx))
	require.Equal(t, []int{1, 1, 2}, []int{r.count("workloads"), r.count("attempts"), r.count("lanes")})
	us.end(failure, us.run())
	require.Equal(t, refused, eu.claim().Workload, "its own lane was kept for the retry")
	r.requireIs(r.submit(priority(1), keyed("k")), api.Queued, api.ReasonWaitingForRoom)
}
