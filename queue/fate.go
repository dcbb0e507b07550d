package queue

import (
	"fmt"
	"time"

	"github.com/towline/towline/controlplane/api"
)

// standing is what an open workload has used up.
type standing struct {
	Seq                             int64
	Queue, MutexKey                 string
	Lane                            int64
	Failures, MaxAttempts           int32
	Interruptions, MaxInterruptions int32
	// CancelledBy is set once someone has cancelled it.
	CancelledBy *string
	// Expired says that it had not started by its startDeadline.
	Expired     bool
	Schedule    string
	HasCallback bool
}

const standingColumns = `w.seq, w.queue, coalesce(w.mutex_key, ''), w.lane,
	w.failures, w.max_attempts, w.interruptions, w.max_interruptions, w.cancelled_by, w.expired,
	coalesce(w.schedule, ''), w.queue IN (SELECT name FROM queues WHERE callback_url IS NOT NULL)`

// fate is what becomes of a workload that has left its lane or its cluster.
type fate struct {
	standing
	// state is Queued or final.
	state   api.State
	reason  api.Reason
	message string
	// backsOff says that it waits before it enters its lane again.
	backsOff bool

	// The rest is known where an attempt has ended.
	cluster   string
	startedAt *time.Time
	// enteredAt is set where its wait goes on, and does not begin anew.
	enteredAt *time.Time
}

// after decides a workload's fate. home is the lane that a retry starts in. detour is the lane
// for the clusters that are left to try after a refusal, or 0 if there are none.
func (w standing) after(v api.Verdict, home, detour int64) fate {
	f := fate{standing: w, state: api.Queued, reason: v.Reason, message: v.Message}
	switch {
	case v.Outcome == api.OutcomeSucceeded:
		f.state = api.Succeeded
	case w.CancelledBy != nil:
		f.state, f.reason, f.message = api.Cancelled, api.ReasonCancelled, fmt.Sprintf("Cancelled by %s.", *w.CancelledBy)
	case w.Expired:
		f.state, f.reason, f.message = api.Failed, api.ReasonStartDeadline, stopVerdict(api.ReasonStartDeadline).Message
	case v.Outcome == api.OutcomeReturned:
	case v.Outcome == api.OutcomeRefused && detour != 0:
		f.Lane = detour
	case v.Outcome == api.OutcomeRefused, v.Outcome == api.OutcomeFailed:
		f.Lane = home
		if f.Failures++; f.Failures >= w.MaxAttempts {
			f.state = api.Failed
		} else {
			f.backsOff = true
		}
	default:
		f.Lane = home
		if f.Interruptions++; f.Interruptions > w.MaxInterruptions {
			f.state = api.Failed
			f.message = fmt.Sprintf("It was interrupted more often than maxInterruptions (%d) allows. %s", w.MaxInterruptions, v.Message)
		}
	}
	return f
}

// doubled returns base, doubled n times but never past limit.
func doubled(base time.Duration, n int, limit time.Duration) time.Duration {
	for ; n > 0 && 0 < base && base < limit; n-- {
		base *= 2
	}
	return min(base, limit)
}

// stopVerdict is how an attempt ends when it is stopped for this reason.
func stopVerdict(reason api.Reason) api.Verdict {
	v := api.Verdict{Outcome: api.OutcomeReturned, Reason: reason}
	switch reason {
	case api.ReasonCancelled:
		v.Outcome, v.Message = api.OutcomeCancelled, "The workload was cancelled."
	case api.ReasonRecalled:
		v.Message = "Another cluster is better placed to start it."
	case api.ReasonStartDeadline:
		v.Message = "It did not start within its startDeadline."
	case api.ReasonQueuePaused:
		v.Message = "Its queue was paused."
	case api.ReasonDrained:
		v.Message = "Its cluster is being drained."
	case api.ReasonLeaseExpired:
		v.Message = "Its cluster fell silent before starting it."
	case api.ReasonStale:
		v.Message = "The attempt is not open on this cluster."
	}
	return v
}
