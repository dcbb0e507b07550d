//go:build bench

package control

import (
	"flag"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/e2e/bench/figure"
	"github.com/towline/towline/e2e/rig"
)

var burst = flag.Int("burst", 24_000, "workloads in one round of the throughput benchmark")

const (
	singleClients = 16
	batchClients  = 4
	batchSize     = 500
	// busyClusters hold as many workloads together as River has workers.
	busyClusters = 12
)

func inBatches(specs []api.Spec) [][]api.Spec { return slices.Collect(slices.Chunk(specs, batchSize)) }

// rates are one system's workloads a second.
type rates struct{ single, batched, drained figure.Samples }

func BenchmarkThroughput(b *testing.B) {
	p := newPlane(b, rig.Options{})
	river, agents := newReference(p), p.register(busyClusters, "eu")
	submit := func(spec api.Spec) error { return only(p.Submit(p.ctx, spec)) }
	// Neither side pays for the other's writes, or drains without statistics.
	tidy := func(db *pgxpool.Pool) {
		p.check(only(db.Exec(p.ctx, `VACUUM ANALYZE`)))
		p.exec(`CHECKPOINT`)
	}
	var ours, theirs rates
	for range *figure.Rounds {
		specs := p.triplets(*burst)
		singles, rest := specs[:*burst/4], specs[*burst/4:]

		theirs.single.Add(perSecond(len(singles), inParallel(p, singleClients, singles, river.insert)))
		theirs.batched.Add(perSecond(len(rest), inParallel(p, batchClients, inBatches(rest), river.insertBatch)))
		tidy(river.pool)
		theirs.drained.Add(perSecond(*burst, river.drain(*burst)))
		tidy(river.pool)

		ours.single.Add(perSecond(len(singles), inParallel(p, singleClients, singles, submit)))
		ours.batched.Add(perSecond(len(rest), inParallel(p, batchClients, inBatches(rest), p.submitBatch)))
		tidy(p.db)
		ours.drained.Add(perSecond(*burst, p.drain(agents, *burst)))
		tidy(p.db)
	}
	require.EqualValues(b, p.made.Load(), p.number(`SELECT count(*) FROM workloads WHERE state = 'succeeded'`))

	compare := func(what string, ours, theirs figure.Samples, goal string) {
		figure.Print(b, what+": River", theirs, "")
		figure.Print(b, what+": Towline", ours, "")
		figure.Print(b, what+": Towline over River", ours.Over(theirs), goal)
	}
	compare("Submissions a second, from 16 clients", ours.single, theirs.single, "1 or more")
	compare("Submissions a second, in batches of 500", ours.batched, theirs.batched, "1 or more")
	compare("Claimed, started and finished a second", ours.drained, theirs.drained, "0.5 or more; aim for 1")
}
