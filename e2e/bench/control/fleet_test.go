//go:build bench

package control

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/e2e/bench/figure"
	"github.com/towline/towline/e2e/rig"
)

var clusters = flag.Int("clusters", 500, "connected clusters in the idle fleet")

// cpuSeconds returns the processor time that the server, and all of Postgres, have used.
func (p *plane) cpuSeconds() (server, postgres float64) {
	backend, err := procfs.NewProc(int(p.number(`SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'`)))
	p.check(err)
	checkpointer, err := backend.Stat()
	p.check(err)
	all, err := procfs.AllProcs()
	p.check(err)
	for _, process := range all {
		switch stat, err := process.Stat(); {
		case err != nil: // it has exited
		case stat.PID == p.Server.PID():
			server = stat.CPUTime()
		case stat.PID == checkpointer.PPID, stat.PPID == checkpointer.PPID:
			const ticksPerSecond = 100
			postgres += stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/ticksPerSecond
		}
	}
	return server, postgres
}

func BenchmarkIdleFleet(b *testing.B) {
	p := newPlane(b, rig.Options{})
	ended := make(chan int64, 1)
	t := &tally{onEnded: func(total int64) { ended <- total }}
	p.run(p.register(*clusters, "eu"), t)

	// The rounds time a steady state, so they wait by the clock.
	time.Sleep(api.RenewAfter(lease, 0))
	var server, postgres, both, claims figure.Samples
	for range *figure.Rounds {
		const window = offerWait
		serverBefore, postgresBefore := p.cpuSeconds()
		time.Sleep(window)
		serverAfter, postgresAfter := p.cpuSeconds()
		percent := 100 / window.Seconds()
		server.Add((serverAfter - serverBefore) * percent)
		postgres.Add((postgresAfter - postgresBefore) * percent)
		both.Add((serverAfter - serverBefore + postgresAfter - postgresBefore) * percent)
	}
	for range *figure.Rounds {
		before := t.claimCalls.Load()
		p.check(p.submitBatch(p.triplets(1)))
		receive(p, ended)
		time.Sleep(time.Second) // for the last wave of offers
		claims.Add(float64(t.claimCalls.Load() - before))
	}
	fleet := fmt.Sprint(*clusters, " idle clusters: ")
	figure.Print(b, fleet+"% of a core, server", server, "")
	figure.Print(b, fleet+"% of a core, Postgres", postgres, "")
	figure.Print(b, fleet+"% of a core, both", both, "under 10")
	figure.Print(b, fleet+"claims set off by one submission", claims, "far below one a cluster")
}
