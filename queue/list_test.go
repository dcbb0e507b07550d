package queue

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
)

func TestListReadsNoRowsOfOtherQueuesClustersOrStates(t *testing.T) {
	t.Parallel()
	r := setup(t)
	// Each filter alone matches a third.
	r.exec(`
		INSERT INTO workloads (id, queue, state, cluster, labels, lane, max_attempts, max_interruptions, header, pods)
		SELECT gen_random_uuid(), 'q' || n % 3, (ARRAY['open', 'succeeded', 'failed'])[n % 3 + 1], 'c' || nullif(n % 3, 0),
			jsonb_build_object('', 'q' || n % 3, 'team', 't' || n % 3), 1, 1, 1, '{}', '[]'
		FROM generate_series(1, 9000) n ORDER BY n % 3`)
	r.exec(`VACUUM ANALYZE workloads, claims`)
	for _, f := range []api.Filter{
		{Queue: "q1", States: []api.State{api.Queued}},
		{Queue: "q1", States: []api.State{api.Failed}},
		{Queue: "q0"},
		{Cluster: "c1"},
		{Queue: "q2", Cluster: "c1"},
		{States: []api.State{api.Succeeded}, Labels: map[string]string{"team": "t1"}},
		{Queue: "q1", Labels: map[string]string{"team": "t2"}},
	} {
		sql, args, err := matchQuery(api.ListOptions{Filter: f, Limit: 10}, nil)
		require.NoError(t, err)
		var plan []string
		rows, _ := r.users.Query(r.ctx, "EXPLAIN ANALYZE "+sql, pgx.QueryExecModeCacheDescribe, args)
		require.NoError(t, intoValues(&plan)(rows))
		assert.NotRegexp(t, `Rows Removed by .*: \d{3}|actual .*rows=\d{3}`, strings.Join(plan, "\n"), "%+v", f)
	}
}
