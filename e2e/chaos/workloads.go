package chaos

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/e2e/rig"
)

const (
	// longRun outlasts a partition, so that there is something to fence.
	longRun = clusterTimeout + 16*time.Second
	// longAtOnce is about how many long workloads run at any time, whatever the stream's rate.
	longAtOnce = 18
	// annotationLong marks the pods that may be told to finish once the faults are over.
	annotationLong = "chaos/long"
)

// A job is a workload to submit, and what its submitter learned of it.
type job struct {
	spec api.Spec
	// cancelAfter is how long after its submission it is cancelled, if above zero.
	cancelAfter time.Duration
	// grace is the grace period of its pods.
	grace time.Duration

	// id is set once the submission is acknowledged, and cancelled once the cancel is.
	id        string
	cancelled time.Time
	// first is the first final state that was read, and last what was read when all was over.
	first, last api.Workload
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func mutexKey(n int) string { return fmt.Sprint("key-", n) }

// planJobs draws n workloads that arrive at this interval.
func planJobs(random *rand.Rand, n, mutexKeys int, interval time.Duration) []*job {
	chance := func(p float64) bool { return random.Float64() < p }
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) + 1 }
	jobs := make([]*job, n)
	for i := range jobs {
		name := fmt.Sprint("w", i)
		j := &job{spec: api.Spec{
			Name: name, IdempotencyKey: name,
			Priority:         oneOf[int32](random, 0, 0, 0, 1),
			Start:            oneOf(random, api.StartPlaced, api.StartPlaced, api.StartPlaced, api.StartPlaced, api.StartReady),
			WhenCutOff:       oneOf(random, api.CutOffMove, api.CutOffMove, api.CutOffHold),
			MaxAttempts:      new(oneOf[int32](random, 1, 2, 3)),
			MaxInterruptions: new(oneOf[int32](random, 0, 1, 10, 10, 10)),
		}}
		if region := oneOf(random, "", "", "", "eu", "eu", "us"); region != "" {
			j.spec.ClusterSelector = map[string]string{"region": region}
		}
		if chance(0.15) {
			j.spec.MutexKey = mutexKey(random.IntN(mutexKeys))
		}
		// The first are long, so that the first fault finds some running.
		long := i < longAtOnce/2 || chance(longAtOnce*float64(interval)/float64(longRun))
		size := oneOf(random, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3)
		if chance(0.01) {
			size = 6
		}
		j.grace = grace
		if long && chance(0.2) {
			j.grace = time.Hour
		}
		failing := -1
		if chance(0.05) || long && chance(0.1) {
			failing = random.IntN(size)
		}
		for m := range size {
			script := kubelet.Script{Duration: upTo(time.Second), StopDelay: oneOf(random, 0, 0, grace/2, rig.Forever)}
			if chance(0.5) {
				script.TermExitCode = new(0) // a clean exit on SIGTERM must not pass for success
			}
			if m == failing {
				script.ExitCode = 1
			} else if long {
				script.Duration = longRun
			}
			pod := rig.Member(fmt.Sprint("m", m), []string{"500m", "1"}[size%2], script)
			pod.Spec.TerminationGracePeriodSeconds = new(int64(j.grace / time.Second))
			if script.Duration == longRun {
				pod.Annotations = map[string]string{annotationLong: "true"}
			}
			j.spec.Pods = append(j.spec.Pods, pod)
		}
		if long && j.spec.WhenCutOff == api.CutOffMove && chance(0.1) {
			j.spec.Timeout = api.Duration(3 * time.Second)
		}
		if chance(0.03) || long && chance(0.1) {
			j.cancelAfter = upTo(3 * time.Second)
		}
		jobs[i] = j
	}
	return jobs
}
