package chaos

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/towline/towline/e2e/rig"
)

var (
	seedFlag  = flag.Uint64("seed", 0, "the seed of the workloads and faults; 0 draws one")
	workloads = flag.Int("workloads", 120, "how many workloads to submit")
	faults    = flag.Int("faults", len(recipes)-1, "how many faults to inject, not counting cancels")
	rate      = flag.Float64("rate", 5, "the most workloads to submit in a second")
)

// windDown is kept from -timeout, so that a slow run still ends with a verdict.
const windDown = 2 * time.Minute

func TestMain(m *testing.M) { rig.Main(m) }

func TestThePromisesHoldThroughChaos(t *testing.T) {
	t.Parallel()
	seed := cmp.Or(*seedFlag, uint64(rand.Uint32()))
	t.Logf("seed %d", seed)
	interval, mutexKeys := time.Duration(float64(time.Second) / *rate), 4+int(*rate)
	jobs := planJobs(rand.New(rand.NewPCG(seed, 1)), *workloads, mutexKeys, interval)
	plans := planFaults(rand.New(rand.NewPCG(seed, 2)), *faults)
	w := newWorld(t)
	var findings []finding
	defer func() { w.saveLogs(findings) }()

	began := time.Now()
	deadline, limited := t.Deadline()
	if limited {
		deadline = deadline.Add(-windDown)
	}
	jobs = w.stream(jobs, plans, interval, deadline)
	assert.Equal(t, *workloads, len(jobs), "the stream was cut short: it was stuck, or -timeout is too short for this machine")
	took := time.Since(began)

	// Deferred, so that it sees whatever runs late, and explains a clean-up that fails.
	defer func() {
		evidence := w.gather(jobs)
		findings = check(evidence)
		t.Logf("seed %d, %s\n%s", seed, took.Round(time.Second), summary(evidence, findings))
		for _, breach := range breaches(findings) {
			t.Error(breach)
		}
	}()
	w.requireAlive()
	w.awaitNothingLeft(mutexKeys)
}
