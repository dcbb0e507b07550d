//go:build bench

package control

import (
	"errors"
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/e2e/bench/figure"
	"github.com/towline/towline/e2e/rig"
)

var (
	backlog = flag.Int("backlog", 1_000_000, "workloads that wait in the large database")
	history = flag.Int("history", 200_000, "finished workloads in it")
	reads   = flag.Int("reads", 101, "calls of each kind in one round")
)

// BenchmarkBacklog has several rows share one large database.
func BenchmarkBacklog(b *testing.B) {
	p := newPlane(b, rig.Options{})
	eu, us := p.register(3, "eu"), p.register(3, "us")
	finished := p.plant(p.historySeeds())
	p.drain(eu, seeds)
	p.multiply(finished, *history)

	for _, a := range us {
		a.full = true
	}
	p.run(us, &tally{})
	timeClaims, stopClaims := p.claimTimer(eu)
	waiting := p.plant(p.waitingSeeds())
	fewCalls, fewWaits := timeClaims()
	p.multiply(waiting, *backlog)
	calls, waits := timeClaims()

	compare := func(what string, many, few figure.Samples) {
		figure.Print(b, what+": median ms, "+count(seeds)+" waiting", few, "")
		figure.Print(b, what+": median ms, "+count(*backlog)+" waiting", many, "")
		figure.Print(b, what+": the one over the other", many.Over(few), "2 or less")
	}
	compare("The call that claims", calls, fewCalls)
	compare("From submission to claim", waits, fewWaits)
	p.timeReads()
	stopClaims() // or they would take the work that a cancel lets past its mutex
	p.timeBulkCancel()
}

// claimTimer runs stand-ins, and returns a function that times single workloads through them.
func (p *plane) claimTimer(agents []*standIn) (measure func() (calls, waits figure.Samples), stop func()) {
	claimed, ended := make(chan time.Duration, 1), make(chan int64, 1)
	stop = p.run(agents, &tally{
		onClaim: func(_ api.Claim, call time.Duration) { claimed <- call },
		onEnded: func(total int64) { ended <- total },
	})
	return func() (calls, waits figure.Samples) {
		for range *figure.Rounds {
			var call, wait figure.Samples
			for _, spec := range p.triplets(31) {
				time.Sleep(30 * time.Millisecond) // so that it does not share a wake-up with the one before
				began := time.Now()
				p.check(only(p.Submit(p.ctx, spec)))
				call.Add(milliseconds(receive(p, claimed)))
				wait.Add(milliseconds(time.Since(began)))
				receive(p, ended)
			}
			calls.Add(call.Quantile(0.5))
			waits.Add(wait.Quantile(0.5))
		}
		return calls, waits
	}, stop
}

// timeReads times what users and the dashboard's pages ask for.
func (p *plane) timeReads() {
	var ids, cursors []string
	p.check(p.db.QueryRow(p.ctx, `
		SELECT array_agg(id::text), array_agg(seq::text) FROM workloads
		WHERE seq = ANY(ARRAY(SELECT generate_series(1, (SELECT max(seq) FROM workloads), 97)))`).Scan(&ids, &cursors))
	id := func() string { return ids[rand.N(len(ids))] }
	list := func(filter api.Filter) error { return only(p.List(p.ctx, api.ListOptions{Filter: filter})) }
	some := func() api.Spec { return triplet(rand.N(2*seeds), "eu") }
	queue := func() string { return teamQueue(rand.N(seedTeams)) }
	in := func(state api.State) []api.State { return []api.State{state} }

	stored := ", " + count(*backlog+*history) + " stored: "
	for _, read := range []struct {
		what string
		call func() error
	}{
		{"List" + stored + "any page", func() error { return only(p.List(p.ctx, api.ListOptions{Cursor: cursors[rand.N(len(cursors))]})) }},
		{"List" + stored + "by state", func() error {
			return list(api.Filter{States: in([]api.State{api.Queued, api.Running, api.Succeeded, api.Failed}[rand.N(4)])})
		}},
		{"List" + stored + "by name", func() error { return list(api.Filter{Name: some().Name}) }},
		{"List" + stored + "by label", func() error { return list(api.Filter{Labels: some().Labels}) }},
		{"List" + stored + "by queue, state and cluster", func() error {
			return list(api.Filter{Queue: queue(), States: in(api.Succeeded), Cluster: "eu-1"})
		}},
		{"List" + stored + "by queue, with no match in that state", func() error {
			return list(api.Filter{Queue: queue(), States: in([]api.State{api.Failed, api.Cancelled}[rand.N(2)])})
		}},
		// Each filter alone matches many, and nine times in ten nothing matches both.
		{"List" + stored + "by queue and label", func() error { return list(api.Filter{Queue: queue(), Labels: some().Labels}) }},
		{"Why" + stored + "any workload", func() error { return only(p.Why(p.ctx, id())) }},
		{"Dashboard" + stored + "a workload", func() error {
			id := id()
			return errors.Join(only(p.Get(p.ctx, id)), only(p.Timeline(p.ctx, id)), only(p.Why(p.ctx, id)))
		}},
		{"Dashboard" + stored + "clusters", func() error {
			return errors.Join(only(p.ListClusters(p.ctx)), only(p.ScalerDecisions(p.ctx, "eu-0", 1000)), list(api.Filter{States: in(api.Failed)}))
		}},
		{"Dashboard" + stored + "queues", func() error { return only(p.ListQueues(p.ctx)) }},
	} {
		var p99 figure.Samples
		for range *figure.Rounds {
			var times figure.Samples
			for range *reads {
				times.Add(p.timed(read.call))
			}
			p99.Add(times.Quantile(0.99))
		}
		figure.Print(p.b, read.what+", p99 ms", p99, "under 100")
	}
}

// timeBulkCancel cancels one label's workloads in each round.
func (p *plane) timeBulkCancel() {
	var seconds, rates figure.Samples
	var n int
	for round := range *figure.Rounds {
		began := time.Now()
		n = p.cancelAll(api.Filter{Labels: triplet(round, "eu").Labels})
		require.NotZero(p.b, n)
		seconds.Add(time.Since(began).Seconds())
		rates.Add(perSecond(n, time.Since(began)))
	}
	figure.Print(p.b, "Bulk cancel of "+count(n)+" of them by label: s", seconds, "")
	figure.Print(p.b, "Bulk cancel: workloads a second", rates, "")
}
