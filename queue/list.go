package queue

import (
	"context"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/towline/towline/controlplane/api"
)

// List reads a page of workloads, newest first. The options' Limit must be above zero.
func (s *Store) List(ctx context.Context, o api.ListOptions, scope Scope) (page api.Page[api.Workload], err error) {
	matches, args, err := matchQuery(o, scope)
	if err != nil {
		return page, err
	}
	sql := fmt.Sprintf(`SELECT %s FROM %s WHERE w.seq = ANY(ARRAY(%s)) ORDER BY w.seq DESC LIMIT @limit`, workloadColumns, workloadTables, matches)
	// The best index depends on the values, so the statement is planned anew each time.
	result, _ := s.users.Query(ctx, sql, pgx.QueryExecModeCacheDescribe, args)
	var rows []workloadRow
	if err := into(&rows)(result); err != nil {
		return page, err
	}
	if len(rows) > o.Limit {
		rows = rows[:o.Limit]
		page.Next = strconv.FormatInt(rows[o.Limit-1].Seq, 10)
	}
	err = transact(ctx, s.users, func(tx *txn) (err error) {
		page.Items, err = s.describe(ctx, tx, rows)
		return err
	})
	return page, err
}

// matching returns all the workloads that match and are in one of the states, oldest first.
// also is a further condition on w.
func (s *Store) matching(ctx context.Context, f api.Filter, states []api.State, scope Scope, also string) (refs []Ref, err error) {
	if len(f.States) > 0 {
		states = slices.DeleteFunc(slices.Clone(states), func(state api.State) bool { return !slices.Contains(f.States, state) })
	}
	if f.States = states; len(states) == 0 {
		return nil, nil
	}
	sql, args, err := matchQuery(api.ListOptions{Filter: f, Limit: math.MaxInt32}, scope, also)
	if err != nil {
		return nil, err
	}
	rows, _ := s.users.Query(ctx, sql, pgx.QueryExecModeCacheDescribe, args)
	err = intoValues(&refs)(rows)
	slices.Sort(refs)
	return refs, err
}

// matchQuery selects the seq of matching workloads: the newest of each state, to one past the limit.
func matchQuery(o api.ListOptions, scope Scope, also ...string) (string, pgx.NamedArgs, error) {
	args := pgx.NamedArgs{"limit": o.Limit + 1}
	shared := strings.Join(append(also, "true"), " AND ")
	where := func(condition, name string, value any) {
		shared += " AND " + condition
		args[name] = value
	}
	if o.Cursor != "" {
		before, err := strconv.ParseInt(o.Cursor, 10, 64)
		if err != nil {
			return "", nil, problem(http.StatusBadRequest, "The cursor is not one that a list returned as next.")
		}
		where("w.seq < @before", "before", before)
	}
	if _, empty := o.Labels[""]; empty {
		return "", nil, problem(http.StatusUnprocessableEntity, "A label filter has an empty key.")
	}
	queues := []string(scope)
	if o.Queue != "" {
		if queues = []string{o.Queue}; scope != nil && !slices.Contains(scope, o.Queue) {
			queues = []string{}
		}
	}
	// The planner takes filters to be independent, and so would search all workloads for a state that one
	// queue or cluster has none in. An order that only their own index gives prevents that. It needs ANY,
	// since a column that equals a constant is dropped from the order.
	order, onCluster, inState := "w.seq DESC", "w.cluster = @cluster", "w.state = '%s'"
	byState := len(o.States) > 0 || queues != nil || o.Cluster != "" || o.Schedule != ""
	plain := o.Name == "" && o.Schedule == "" && len(o.Labels) == 0
	switch {
	case plain && o.Cluster != "":
		order, onCluster = "w.cluster DESC, w.seq DESC", "w.cluster = ANY(ARRAY[@cluster::text])"
	case plain && len(queues) == 1:
		order = "w.queue DESC, w.seq DESC"
	case byState && o.Name == "" && o.Schedule == "" && o.Cluster == "" && len(o.Labels) > 0:
		order, inState = "w.state DESC, w.seq DESC", "w.state = ANY('{%s}')"
	}
	labels := labelsJSON(o.Labels)
	switch {
	case len(queues) == 1 && len(o.Labels) > 0:
		labels = labelIndex(queues[0], o.Labels)
	case len(queues) == 1 && (!plain || o.Cluster != ""):
		where("w.queue = @queue", "queue", queues[0]) // unlike ANY, this reads the index in order
	case queues != nil:
		where("w.queue = ANY(@queues)", "queues", queues)
	}
	if o.Name != "" {
		where("w.name = @name", "name", o.Name)
	}
	if o.Schedule != "" {
		where("w.schedule = @schedule", "schedule", o.Schedule)
	}
	if labels != nil {
		where("w.labels @> @labels", "labels", labels)
	}
	args["cluster"] = o.Cluster

	conditions := []string{"true"}
	if byState {
		conditions = stateBranches(o.Filter, onCluster, inState)
	}
	var branches []string
	for _, branch := range conditions {
		branches = append(branches, fmt.Sprintf(`(SELECT w.seq FROM %s WHERE %s AND %s ORDER BY %s LIMIT @limit)`,
			workloadTables, shared, branch, order))
	}
	return strings.Join(branches, " UNION ALL "), args, nil
}

// labelIndex is a workload's labels column: its labels, if any, with its queue under the empty key, which no
// label has. One index, and one set of statistics, then serve a filter on both.
func labelIndex(queue string, labels map[string]string) []byte {
	if len(labels) == 0 {
		return nil
	}
	indexed := maps.Clone(labels)
	indexed[""] = queue
	return labelsJSON(indexed)
}

// stateBranches splits the filter's states and cluster into conditions that each have an index.
// onCluster is the condition for having ended on the filter's cluster, and inState the format of one for a stored state.
func stateBranches(f api.Filter, onCluster, inState string) []string {
	is := func(stored api.State) string { return fmt.Sprintf(inState, stored) }
	queued, held, ended := is("open")+" AND c.workload IS NULL", "c.workload IS NOT NULL", "true"
	if f.Cluster != "" {
		queued, held, ended = "false", "c.cluster = @cluster", onCluster
	}
	var branches []string
	for _, b := range []struct {
		state     api.State
		condition string
	}{
		{api.Queued, queued},
		{api.Claimed, held + " AND c.started_at IS NULL"},
		{api.Running, held + " AND c.started_at IS NOT NULL"},
		{api.Succeeded, ended + " AND " + is(api.Succeeded)},
		{api.Failed, ended + " AND " + is(api.Failed)},
		{api.Cancelled, ended + " AND " + is(api.Cancelled)},
	} {
		if len(f.States) == 0 || slices.Contains(f.States, b.state) {
			branches = append(branches, b.condition)
		}
	}
	return branches
}
