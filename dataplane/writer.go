package dataplane

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/towline/towline/dataplane/group"
)

const (
	// fullWindow is how many pods may be on their way to planned room. It keeps a scheduler busy. More would
	// only queue at the API server, and hold pods for long enough that their kubelets need a nudge.
	fullWindow = 48
	// mostInFlight bounds the calls of each kind, so that none queues behind another and a mass stop
	// does not crowd out the Lease's renewals.
	mostInFlight = 64
	// slowLaunch is how long a pod may take to reach its planned room before the window narrows.
	slowLaunch = 3 * time.Second
	// burstMemory spans the gaps between a burst's waves.
	burstMemory = 300 * time.Millisecond
)

// writer paces the calls to the API server.
type writer struct {
	inFlight map[group.Kind]chan struct{}
	// window grows by one with each pod created, and halves when the API server pushes back or the scheduler lags.
	window     int
	throttled  int64
	lagging    bool
	narrowedAt time.Time
	// busyAt is when half of a full window was last in use.
	busyAt time.Time
	// tidying counts the sweeper's writes in flight.
	tidying int
}

func newWriter(throttled int64) writer {
	return writer{inFlight: map[group.Kind]chan struct{}{}, window: fullWindow, throttled: throttled}
}

// pace takes in the answer to a create, and the count of 429s so far.
func (w *writer) pace(err error, throttled int64) {
	switch {
	case throttled > w.throttled:
		w.window /= 2
	case err == nil && !w.lagging:
		w.window = min(w.window+1, fullWindow)
	}
	w.throttled = throttled
}

// lag takes in the age of the oldest group that is still on its way to planned room.
func (w *writer) lag(oldest time.Duration, now time.Time) {
	if w.lagging = oldest > slowLaunch; w.lagging && now.Sub(w.narrowedAt) > slowLaunch {
		w.window, w.narrowedAt = w.window/2, now
	}
}

// underWay takes in how many pods count against the window.
func (w *writer) underWay(pods int, now time.Time) {
	if pods > fullWindow/2 {
		w.busyAt = now
	}
}

// bursting reports whether work is coming as fast as the cluster can start it.
func (w *writer) bursting(now time.Time) bool { return now.Sub(w.busyAt) < burstMemory }

// oneAtATime keeps groups from splitting between them a quota that has room for one.
func (w *writer) oneAtATime() { w.window = 0 }

// write starts a call, and has the cycle's goroutine pass the answer to done.
func (c *cycle) write(namespace string, write group.Write, done func(group.Answer)) {
	slots := c.writer.inFlight[write.Kind]
	if slots == nil {
		slots = make(chan struct{}, mostInFlight)
		c.writer.inFlight[write.Kind] = slots
	}
	c.tasks.Go(func() {
		slots <- struct{}{}
		defer func() { <-slots }()
		if err := c.term.Check(); err != nil {
			c.fail(err)
			return
		}
		answer := c.kube.Do(c.ctx, namespace, write)
		result := "ok"
		if err := answer.Err; err != nil && !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err) && c.ctx.Err() == nil {
			result = "error"
			// Not the message, which may quote the spec.
			c.Logger.Debug("a write failed", "kind", write.Kind, "name", write.Name, "reason", apierrors.ReasonForError(err))
		}
		c.metrics.writes.WithLabelValues(string(write.Kind), result).Inc()
		c.post(func() { done(answer) })
	})
}
