package chaos

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/e2e/rig"
)

const (
	// mostOpen slows the stream, and the faults with it, to what the machine can carry.
	mostOpen = 300
	// stuckAfter is how long no workload may end before those that are open count as lost.
	stuckAfter = 3 * time.Minute
	callLimit  = 15 * time.Second
	// warmUp has no faults, so that the first has work to disturb.
	warmUp = 3 * time.Second
)

// stream submits the jobs at this interval, with the faults spread among them, and returns
// when every fault is over and every job has ended or is stuck. It submits none after the deadline,
// if there is one, and returns those that it did.
func (w *world) stream(jobs []*job, plans []plan, interval time.Duration, deadline time.Time) []*job {
	ctx, giveUp := context.WithCancel(w.t.Context())
	defer giveUp()
	stuck := time.AfterFunc(stuckAfter, giveUp)
	defer stuck.Stop()

	var faults, watching sync.WaitGroup
	defer watching.Wait()
	for _, c := range w.clusters {
		watching.Go(func() { w.watchForStalls(ctx, c) })
	}
	var open errgroup.Group
	open.SetLimit(mostOpen)
	var ended atomic.Int64
	pace := time.NewTicker(interval)
	defer pace.Stop()
	injected, calm := 0, min(int(warmUp/interval), len(jobs)/2)
	for i, j := range jobs {
		if <-pace.C; ctx.Err() != nil || !deadline.IsZero() && time.Now().After(deadline) {
			jobs = jobs[:i]
			break
		}
		open.Go(func() error {
			w.follow(ctx, j)
			stuck.Reset(stuckAfter)
			if n := ended.Add(1); n%500 == 0 {
				w.t.Logf("%s: %d workloads have ended", clock(time.Now()), n)
			}
			return nil
		})
		for ; injected < len(plans) && calm+injected*(len(jobs)-calm)/len(plans) <= i; injected++ {
			p := plans[injected]
			faults.Go(func() { w.inject(p) })
		}
	}
	faults.Wait()

	go func() { _ = open.Wait(); giveUp() }()
	for pace.Reset(500 * time.Millisecond); ctx.Err() == nil; <-pace.C {
		w.finishLongRuns()
	}
	_ = open.Wait() // no job returns an error
	return jobs
}

// finishLongRuns spares the wait for them. To everyone else, they have exited by themselves.
func (w *world) finishLongRuns() {
	for _, c := range w.clusters {
		for _, run := range c.Runs("") {
			if run.Running() && run.Annotations[annotationLong] != "" {
				_ = c.Kubelet.Finish(run.Namespace, run.Pod, run.Container, kubelet.Exit{}) // it may have just ended
			}
		}
	}
}

// follow does what a careful client would: submit until acknowledged, and wait for the end.
func (w *world) follow(ctx context.Context, j *job) {
	submitted, err := insist(ctx, func(ctx context.Context) (api.Workload, error) { return w.Submit(ctx, j.spec) })
	if !assert.NoError(w.t, err, "submit %s", j.spec.Name) {
		return
	}
	j.id = submitted.ID
	w.Track(j.id, j.spec)
	if j.cancelAfter > 0 {
		time.Sleep(j.cancelAfter)
		_, err := insist(ctx, func(ctx context.Context) (api.Workload, error) { return w.Cancel(ctx, j.id) })
		assert.NoError(w.t, err, "cancel %s", j.id)
		j.cancelled = time.Now()
	}
	for err == nil && !j.first.State.Final() {
		j.first, err = insist(ctx, func(ctx context.Context) (api.Workload, error) { return w.Await(ctx, j.id, callLimit*2/3) })
	}
}

// insist repeats a call until it is answered. A refusal is an answer.
func insist[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	return backoff.Retry(ctx, func() (T, error) {
		ctx, cancel := context.WithTimeout(ctx, callLimit)
		defer cancel()
		answer, err := call(ctx)
		if problem, ok := errors.AsType[*api.Problem](err); ok &&
			problem.Status < http.StatusInternalServerError && problem.Status != http.StatusTooManyRequests {
			err = backoff.Permanent(err)
		}
		return answer, err
	}, backoff.WithMaxElapsedTime(stuckAfter), backoff.WithBackOff(&backoff.ExponentialBackOff{
		InitialInterval: 100 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.5, MaxInterval: 2 * time.Second,
	}))
}

// gather reads every workload once more, and returns all that the checker needs.
func (w *world) gather(jobs []*job) *evidence {
	ctx := w.t.Context()
	var reading errgroup.Group
	reading.SetLimit(8)
	for _, j := range jobs {
		reading.Go(func() error {
			// One that cannot be read has no state, which the checker reports.
			j.last, _ = insist(ctx, func(ctx context.Context) (api.Workload, error) { return w.Get(ctx, j.id) })
			return nil
		})
	}
	require.NoError(w.t, reading.Wait())

	e := &evidence{jobs: jobs, seen: w.Seen(), faults: slices.Concat(w.faults, w.stalls)}
	for options := (api.ListOptions{Limit: api.MaxPageSize}); ; {
		page, err := insist(ctx, func(ctx context.Context) (api.Page[api.Workload], error) { return w.List(ctx, options) })
		require.NoError(w.t, err)
		e.listed = append(e.listed, page.Items...)
		if options.Cursor = page.Next; page.Next == "" {
			return e
		}
	}
}

// awaitNothingLeft requires that every mutex key is free, and that no slot, pod or ConfigMap remains.
func (w *world) awaitNothingLeft(mutexKeys int) {
	var probes []string
	for n := range mutexKeys {
		spec := rig.Single("1", 0)
		spec.MutexKey, spec.IdempotencyKey = mutexKey(n), "probe-"+mutexKey(n)
		probe, err := insist(w.t.Context(), func(ctx context.Context) (api.Workload, error) { return w.Submit(ctx, spec) })
		require.NoError(w.t, err)
		probes = append(probes, probe.ID)
	}
	for _, id := range probes {
		w.AwaitState(id, api.Succeeded)
	}
	for _, c := range w.clusters {
		w.AwaitCluster(c.Cluster, "is ready and holds nothing", func(c api.Cluster) bool {
			return c.State == api.ClusterReady && c.Claimed+c.Running+c.Report.PendingPods == 0
		})
		c.AwaitClean()
	}
}
