//go:build bench

package control

import (
	"flag"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/e2e/bench/figure"
	"github.com/towline/towline/e2e/rig"
)

var schedules = flag.Int("schedules", 10_000, "schedules that fire at the same moment")

// BenchmarkSchedules shortens the hour. All schedules with one @every fire at the same moments.
func BenchmarkSchedules(b *testing.B) {
	const hour = 12 * time.Second
	p := newPlane(b, rig.Options{})
	var mu sync.Mutex
	claims := map[int64]int{} // by the time when they were due
	wholeFiring := make(chan time.Time, 1)
	p.run(p.register(busyClusters, "eu"), &tally{onClaim: func(claim api.Claim, _ time.Duration) {
		mu.Lock()
		defer mu.Unlock()
		due := claim.ScheduledAt.Unix()
		if claims[due]++; claims[due] == *schedules && len(wholeFiring) == 0 {
			wholeFiring <- claim.ScheduledAt
		}
	}})
	inParallel(p, singleClients, p.triplets(*schedules), func(spec api.Spec) error {
		return only(p.SetSchedule(p.ctx, api.Schedule{Name: spec.Name, Cron: fmt.Sprint("@every ", hour), Workload: spec}))
	})

	var submitted, claimed figure.Samples
	for range *figure.Rounds {
		due := receive(p, wholeFiring)
		claimed.Add(time.Since(due).Seconds())
		newest, err := p.List(p.ctx, api.ListOptions{Limit: 1})
		p.check(err)
		submitted.Add(newest.Items[0].SubmittedAt.Sub(due).Seconds())
	}
	due := count(*schedules) + " schedules due at once: "
	figure.Print(b, due+"s until the last has fired", submitted, "")
	figure.Print(b, due+"s until the last is claimed", claimed, "")
}
