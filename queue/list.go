package queue

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/towline/towline/controlplane/api"
)

// List reads a page of workloads, newest first. The options' Limit must be above zero.
func (s *Store) List(ctx context.Context, o api.ListOptions, scope Scope) (page api.Page[api.Workload], err error) {
	sql, args, err := listQuery(o, scope)
	if err != nil {
		return page, err
	}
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

func listQuery(o api.ListOptions, scope Scope) (string, pgx.NamedArgs, error) {
	args := pgx.NamedArgs{"limit": o.Limit + 1}
	shared := "true"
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
	if o.Queue != "" {
		where("w.queue = @queue", "queue", o.Queue)
	}
	if len(scope) == 1 {
		where("w.queue = @scope", "scope", scope[0]) // unlike ANY, this reads the index in order
	} else if scope != nil {
		where("w.queue = ANY(@scope)", "scope", []string(scope))
	}
	if o.Name != "" {
		where("w.name = @name", "name", o.Name)
	}
	if len(o.Labels) > 0 {
		where("w.labels @> @labels", "labels", o.Labels)
	}
	args["cluster"] = o.Cluster

	var branches []string
	for _, branch := range stateBranches(o.Filter) {
		branches = append(branches, fmt.Sprintf(`(SELECT w.seq FROM %s WHERE %s AND %s ORDER BY w.seq DESC LIMIT @limit)`,
			workloadTables, shared, branch))
	}
	return fmt.Sprintf(`SELECT %s FROM %s WHERE w.seq = ANY(ARRAY(%s)) ORDER BY w.seq DESC LIMIT @limit`,
		workloadColumns, workloadTables, strings.Join(branches, " UNION ALL ")), args, nil
}

// stateBranches splits the filter's states and cluster into conditions that each have an index.
func stateBranches(f api.Filter) []string {
	if len(f.States) == 0 && f.Cluster == "" {
		return []string{"true"}
	}
	queued, held, ended := "w.state = 'open' AND c.workload IS NULL", "c.workload IS NOT NULL", "true"
	if f.Cluster != "" {
		queued, held, ended = "false", "c.cluster = @cluster", "w.cluster = @cluster"
	}
	var branches []string
	for _, b := range []struct {
		state     api.State
		condition string
	}{
		{api.Queued, queued},
		{api.Claimed, held + " AND c.started_at IS NULL"},
		{api.Running, held + " AND c.started_at IS NOT NULL"},
		{api.Succeeded, ended + " AND w.state = 'succeeded'"},
		{api.Failed, ended + " AND w.state = 'failed'"},
		{api.Cancelled, ended + " AND w.state = 'cancelled'"},
	} {
		if len(f.States) == 0 || slices.Contains(f.States, b.state) {
			branches = append(branches, b.condition)
		}
	}
	return branches
}
