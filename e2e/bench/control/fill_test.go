//go:build bench

package control

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/towline/towline/controlplane/api"
)

const (
	// seeds is how many workloads are made through the API. The rest are copies of them.
	seeds     = 1000
	seedTeams = 10
	seedKeys  = 30
)

func teamQueue(n int) string { return fmt.Sprint("team-", n%seedTeams) }

// historySeeds can run in eu.
func (p *plane) historySeeds() []api.Spec {
	specs := p.triplets(seeds)
	for i := range specs {
		specs[i].Queue = teamQueue(i)
	}
	return specs
}

// Seeds that wait take turns at these reasons, once the first have taken the mutex keys.
const (
	forAnotherRegion = iota
	tooLarge
	behindMutex
	reasonsToWait
)

// waitingSeeds cannot run in eu.
func (p *plane) waitingSeeds() []api.Spec {
	specs := p.historySeeds()
	for i := range specs {
		switch spec, key := &specs[i], fmt.Sprint("connection-", i%seedKeys); {
		case i < seedKeys:
			spec.MutexKey = key
			oversize(spec, 1000)
		case i/seedKeys%reasonsToWait == forAnotherRegion:
			spec.ClusterSelector["region"] = "us"
		case i/seedKeys%reasonsToWait == tooLarge:
			oversize(spec, 1000*(1+i%3))
		default:
			spec.MutexKey = key
		}
	}
	return specs
}

// plant submits seeds, and returns the last one's place in line.
func (p *plane) plant(specs []api.Spec) int {
	p.check(p.submitBatch(specs))
	return p.lastPlace()
}

func (p *plane) lastPlace() int { return int(p.number(`SELECT max(seq) FROM workloads`)) }

// multiply copies the seeds up to last, with their rows in other tables, until there are total of them.
// Submitting a million would take minutes.
func (p *plane) multiply(last, total int) {
	ofSeeds := func(column string) string { return fmt.Sprintf("%s BETWEEN %d AND %d", column, last-seeds+1, last) }
	shifts, since := make([]int, total/seeds-1), p.lastPlace()-last
	for i := range shifts {
		shifts[i] = since + (i+1)*seeds
	}
	moved := map[string]string{"workload": "workload + shift"}
	statements := []string{
		p.copyStatement("workloads", ofSeeds("seq"), map[string]string{"seq": "seq + shift", "id": "gen_random_uuid()"}),
		p.copyStatement("attempts", ofSeeds("workload"), moved),
		// The copies of a mutex key's holder wait behind it.
		p.copyStatement("waiting", ofSeeds("workload")+" AND workload NOT IN (SELECT holder FROM mutexes)", moved),
	}
	inParallel(p, 2, slices.Collect(slices.Chunk(shifts, 20)), func(some []int) error {
		var batch pgx.Batch
		for _, statement := range statements {
			batch.Queue(statement, some[0], some[len(some)-1])
		}
		return p.db.SendBatch(p.ctx, &batch).Close()
	})
	p.exec(`SELECT setval(pg_get_serial_sequence('workloads', 'seq'), max(seq)) FROM workloads`)
	// Autovacuum would have kept up with a backlog that grew at a usual pace.
	p.exec(`VACUUM ANALYZE`)
	p.exec(`CHECKPOINT`)
}

// copyStatement copies some rows once for each shift from $1 to $2, with some columns changed.
func (p *plane) copyStatement(table, where string, changed map[string]string) string {
	var columns, selected []string
	p.check(p.db.QueryRow(p.ctx, `SELECT array_agg(attname::text) FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0`, table).Scan(&columns))
	for _, column := range columns {
		selected = append(selected, cmp.Or(changed[column], column))
	}
	return fmt.Sprintf(`
		INSERT INTO %[1]s (%[2]s) OVERRIDING SYSTEM VALUE
		SELECT copy.* FROM generate_series($1::bigint, $2, %[5]d) AS shift, LATERAL (SELECT %[3]s FROM %[1]s WHERE %[4]s OFFSET 0) copy`,
		table, strings.Join(columns, ", "), strings.Join(selected, ", "), where, seeds)
}
