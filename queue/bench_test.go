package queue

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/controlplane/scaler"
)

// These run on the tests' Postgres, which has fsync off. They find slow statements; they are not
// the figures that the documentation gives.

func perSecond(b *testing.B, each int) {
	b.ReportMetric(float64(b.N*each)/b.Elapsed().Seconds(), "workloads/s")
}

func BenchmarkSubmit(b *testing.B) {
	for _, size := range []int{1, 500} {
		b.Run(fmt.Sprint("batch=", size), func(b *testing.B) {
			r := setup(b)
			b.SetParallelism(8)
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					r.submitMany(size)
				}
			})
			perSecond(b, size)
		})
	}
}

// cycle times claiming, starting and finishing work, size at a time.
func cycle(b *testing.B, a *agent, size int) {
	a.cancel(a.submit(in("eu")))
	var lane int64
	require.NoError(b, a.users.QueryRow(a.ctx, `SELECT lane FROM workloads ORDER BY seq DESC LIMIT 1`).Scan(&lane))
	for b.Loop() {
		b.StopTimer()
		a.submitMany(size, in("eu"))
		b.StartTimer()
		claims := a.sync(api.Sync{Claims: []api.ClaimRequest{{Lane: lane, Count: size}}}).Claims
		require.Len(b, claims, size)
		a.start(claims...)
		a.end(success, claims...)
	}
	perSecond(b, size)
}

func BenchmarkCycle(b *testing.B) {
	for _, size := range []int{1, 100, 1000} {
		b.Run(fmt.Sprint("batch=", size), func(b *testing.B) { cycle(b, setup(b).join("eu-1"), size) })
	}
}

// Another's snapshot keeps the index entries of all the work claimed since, and claims step over them.
func BenchmarkCycleBehindALongTransaction(b *testing.B) {
	a := setup(b).join("eu-1")
	tx, err := a.users.BeginTx(a.ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead})
	require.NoError(b, err)
	_, err = tx.Exec(a.ctx, `SELECT FROM waiting`)
	require.NoError(b, err)
	for range 100 {
		a.submitMany(1000, in("eu"))
		a.end(success, a.take(1000, false)...)
	}
	b.Run("after=100000", func(b *testing.B) { cycle(b, a, 1) })
	require.NoError(b, tx.Rollback(a.ctx))
	a.exec(`VACUUM`)
	b.Run("vacuumed", func(b *testing.B) { cycle(b, a, 1) })
}

func BenchmarkLargeFleet(b *testing.B) {
	r := setup(b)
	a := r.join("eu-1")
	for i := range 499 {
		r.join(fmt.Sprint("ap-", i))
	}
	timed := func(name string, f func() error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, f())
			}
		})
	}
	loops := func(load string) {
		timed(load+"/renew", func() error { a.sync(api.Sync{}); return nil })
		timed(load+"/board", func() error { a.offer(); return nil })
		timed(load+"/sweep", func() error { return r.Sweep(r.ctx) })
		timed(load+"/scale", func() error { return r.Scale(r.ctx, scaler.Timing{Tick: time.Microsecond, Hour: time.Hour}) })
		b.Run(load+"/cycle", func(b *testing.B) { cycle(b, a, 1) })
	}
	loops("idle")

	for range 1000 {
		r.submitMany(1000, in("us"))
	}
	loops("million")
	r.exec(`ANALYZE workloads`)
	for name, filter := range map[string]api.Filter{
		"all": {}, "queued": {States: []api.State{api.Queued}}, "running": {States: []api.State{api.Running}},
		"succeeded": {States: []api.State{api.Succeeded}}, "cluster": {Cluster: "eu-1"}, "name": {Name: "none"},
		"queue": {Queue: "none"}, "label": {Labels: map[string]string{"a": "b"}},
	} {
		timed("million/list="+name, func() error {
			_, err := r.List(r.ctx, api.ListOptions{Filter: filter, Limit: 100}, nil)
			return err
		})
	}

	var specs []api.Spec
	for i := range 10_000 {
		specs = append(specs, spec(priority(int32(i+1))))
	}
	for batch := range slices.Chunk(specs, 1000) {
		_, err := r.Submit(r.ctx, batch)
		require.NoError(b, err)
	}
	loops("lanes=10000")
}
