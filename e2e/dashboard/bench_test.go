package dashboard

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/deploy/local/postgres/pgtest"
	"github.com/towline/towline/e2e/rig"
)

// fill copies the one submitted workload a million times. The newest 100,000 wait, and 1 in 50 of the rest has failed.
const fill = `
	INSERT INTO workloads (id, queue, name, labels, max_attempts, max_interruptions, header, pods, lane,
		state, cluster, submitted_at, started_at, ended_at)
	SELECT gen_random_uuid(), made.queue, made.name, made.labels || jsonb_build_object('', made.queue), 1, 10,
		(seed.header::jsonb || to_jsonb(made))::json, seed.pods, seed.lane,
		CASE WHEN n > 900000 THEN 'open' WHEN n % 50 = 0 THEN 'failed' ELSE 'succeeded' END,
		CASE WHEN n <= 900000 THEN 'c' || n % 7 END, at,
		CASE WHEN n <= 900000 THEN at END, CASE WHEN n <= 900000 THEN at + '1 min' END
	FROM workloads seed, generate_series(1, 1000000) n,
		LATERAL (SELECT now() - (1000000 - n) * interval '0.3 s' AS at) submitted,
		LATERAL (SELECT CASE WHEN n > 900000 THEN seed.queue ELSE 'queue-' || n % 19 END AS queue,
			'sync-' || n % 5003 AS name, jsonb_build_object('team', 'team-' || n % 101) AS labels) made;
	INSERT INTO waiting (lane, workload) SELECT lane, seq FROM workloads WHERE state = 'open' ON CONFLICT DO NOTHING;
	ANALYZE`

// timeVisit resolves to the milliseconds from following a link until its rows are laid out.
const timeVisit = `new Promise((resolve) => {
	const began = performance.now();
	new MutationObserver((_, observer) => {
		if (!document.querySelector(%q)?.offsetHeight) return;
		observer.disconnect();
		resolve(performance.now() - began);
	}).observe(document.body, { childList: true, subtree: true });
	location.hash = %q;
})`

// BenchmarkMillionWorkloads times pages in the browser. Run it with -benchtime 20x.
func BenchmarkMillionWorkloads(b *testing.B) {
	url := pgtest.URL(b)
	r := rig.New(b, rig.Options{DatabaseURL: url})
	id := r.Run(rig.Single("1", 0))
	db, err := pgx.Connect(b.Context(), url)
	require.NoError(b, err)
	_, err = db.Exec(b.Context(), fill)
	require.NoError(b, err)
	require.NoError(b, db.Close(b.Context()))
	window := newTab(b, startBrowser(b), r.Server.URL).signIn("", r.Token)

	for _, page := range []struct{ name, route, drawn string }{
		{"overview", "clusters", "tbody"},
		{"queues", "queues", "tbody"},
		{"schedules", "schedules", ".empty"},
		{"newest", "workloads", "tbody"},
		{"deep", "workloads?cursor=1000", "tbody"},
		{"failed", "workloads?state=failed&queue=queue-3&cluster=c2", "tbody"},
		{"name", "workloads?name=sync-42", "tbody"},
		{"label", "workloads?label=team%3Dteam-7", "tbody"},
		{"nothing", "workloads?state=queued&queue=queue-3", ".empty"},
		{"workload", "workloads/" + id, ".facts"},
	} {
		b.Run(page.name, func(b *testing.B) {
			window.t = b
			var total float64
			for b.Loop() {
				window.visit("clusters/elsewhere")
				window.await(".banner", "elsewhere")
				total += eval[float64](window, timeVisit, page.drawn, "#/"+page.route)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(total/float64(b.N), "ms/page")
		})
	}
}
