//go:build bench

package control

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/e2e/bench/figure"
	"github.com/towline/towline/e2e/rig"
)

var soak = flag.Duration("soak", 20*time.Minute, "length of the soak; 0 leaves it out")

const (
	soakIntervals = 10
	soakBatch     = 100
)

// BenchmarkSoak shortens retention to one interval, so that most of the run pays for deleting history too.
func BenchmarkSoak(b *testing.B) {
	if *soak == 0 {
		b.Skip("left out by -soak 0")
	}
	interval := *soak / soakIntervals
	p := newPlane(b, rig.Options{ServerFlags: []string{"--retention", interval.String()}})
	agents := p.register(busyClusters, "eu")
	batches := inBatches(p.triplets(*burst))
	peak := perSecond(*burst, inParallel(p, batchClients, batches, p.submitBatch)+p.drain(agents, *burst))
	figure.Print(b, "Peak load: submitted, claimed, started and finished a second", figure.Samples{peak}, "")

	var mu sync.Mutex
	var waits figure.Samples
	t := &tally{onClaim: func(claim api.Claim, _ time.Duration) {
		stamp, _, _ := strings.Cut(claim.Spec.IdempotencyKey, " ")
		due, err := time.Parse(time.RFC3339Nano, stamp)
		if err != nil {
			p.fail(err)
		}
		mu.Lock()
		defer mu.Unlock()
		waits.Add(milliseconds(time.Since(due)))
	}}
	p.run(agents, t)
	p.background(func(ctx context.Context) error { return p.submitSteadily(ctx, peak/2) })

	fmt.Printf("  %8s %10s %23s %10s %22s %12s %12s\n",
		"time", "finished/s", "claimed, ms: p50, p99", "server MB", "waiting, claims: MB", "database MB", "workloads")
	ticks, ended := time.NewTicker(interval), int64(0)
	for i := range soakIntervals {
		select {
		case <-ticks.C:
		case <-p.ctx.Done():
			p.check(nil)
		}
		mu.Lock()
		recent, before := waits, ended
		waits, ended = nil, t.ended.Load()
		mu.Unlock()
		require.NotEmpty(b, recent, "nothing was claimed")
		const size = `SELECT pg_total_relation_size($1) / 1e6`
		fmt.Printf("  %8s %10.0f %14.0f %8.0f %10.0f %13.1f %8.1f %12.0f %12.0f\n",
			time.Duration(i+1)*interval, perSecond(int(ended-before), interval), recent.Quantile(0.5), recent.Quantile(0.99),
			figure.Megabytes(b, p.Server.PID(), "VmRSS"), p.number(size, "waiting"), p.number(size, "claims"),
			p.number(`SELECT pg_database_size(current_database()) / 1e6`),
			p.number(`SELECT n_live_tup FROM pg_stat_user_tables WHERE relname = 'workloads'`))
	}
}

// submitSteadily does not slow down when the server does. Each idempotency key says when its workload was due.
func (p *plane) submitSteadily(ctx context.Context, rate float64) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(singleClients)
	for due := time.Now(); ctx.Err() == nil; due = due.Add(time.Duration(soakBatch / rate * float64(time.Second))) {
		specs := p.triplets(soakBatch)
		for i := range specs {
			specs[i].IdempotencyKey = fmt.Sprint(due.Format(time.RFC3339Nano), " ", i)
		}
		time.Sleep(time.Until(due))
		calls.Go(func() error { return only(p.SubmitBatch(ctx, specs)) })
	}
	return calls.Wait()
}
