package api

import "time"

// Why explains what a workload waits for. One that has started or ended has only its state, reason and message.
type Why struct {
	ID      string `json:"id"`
	State   State  `json:"state" enum:"queued,claimed,running,succeeded,failed,cancelled"`
	Reason  Reason `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Waited is the time since it could first be claimed.
	Waited   Duration      `json:"waited,omitzero"`
	Place    int           `json:"place,omitempty" doc:"Its place in its queue's line, or its mutexKey's, from 1. Counted up to 10,000."`
	Lately   *RecentWaits  `json:"lately,omitempty" doc:"Absent if no work like it has started lately."`
	Clusters []ClusterWord `json:"clusters,omitempty" doc:"Those that match first, then by name."`
}

// MaxCountedPlace is as far as Why.Place counts.
const MaxCountedPlace = 10_000

// RecentWaits is how long the latest workloads of the same queue, priority, selector and shape waited to start.
type RecentWaits struct {
	Count  int      `json:"count"`
	Median Duration `json:"median"`
	P95    Duration `json:"p95"`
}

// ClusterWord is why one cluster has not started a workload.
type ClusterWord struct {
	Cluster string `json:"cluster"`
	Matches bool   `json:"matches" doc:"Whether the workload may ever run there."`
	Message string `json:"message" doc:"As in: 9 pods pending."`
}

// Event is a line of a workload's timeline.
type Event struct {
	At      time.Time `json:"at"`
	Type    EventType `json:"type" enum:"submitted,claimed,started,warning,returned,attemptEnded,cancelRequested,ended,callback"`
	Attempt int64     `json:"attempt,omitempty"`
	Cluster string    `json:"cluster,omitempty"`
	Member  string    `json:"member,omitempty"`
	Reason  Reason    `json:"reason,omitempty" doc:"A warning has Kubernetes' reason."`
	Message string    `json:"message"`
}

// EventType says what happened.
type EventType string

const (
	EventSubmitted EventType = "submitted"
	EventClaimed   EventType = "claimed"
	EventStarted   EventType = "started"
	// EventWarning is one of Kubernetes' warnings about a member.
	EventWarning EventType = "warning"
	// EventReturned is a claim that went back unstarted.
	EventReturned        EventType = "returned"
	EventAttemptEnded    EventType = "attemptEnded"
	EventCancelRequested EventType = "cancelRequested"
	EventEnded           EventType = "ended"
	// EventCallback is a callback's delivery, or its latest failure.
	EventCallback EventType = "callback"
)

// LogOptions chooses a log.
type LogOptions struct {
	// Member is a pod's name in the spec, or NAME-INDEX for a replica. Default: the one that failed, else the first.
	Member string
	// Container defaults to the member's first.
	Container string
	// Attempt defaults to the latest that started.
	Attempt int64
	// Follow goes on until the container stops. It also waits for a workload to start.
	Follow bool
	// TailLines, if set, leaves out all but that many of the lines so far.
	TailLines *int64
}

// LogErrorTrailer is the HTTP trailer that says why a log ended early.
const LogErrorTrailer = "Towline-Error"
