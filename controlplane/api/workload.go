package api

import "time"

// Workload is a spec and what has become of it. Lists leave out its pods and attempts.
type Workload struct {
	ID string `json:"id"`
	Spec
	State       State     `json:"state" enum:"queued,claimed,running,succeeded,failed,cancelled"`
	Cluster     string    `json:"cluster,omitempty" doc:"The cluster that holds it, or where it ended."`
	Reason      Reason    `json:"reason,omitempty"`
	Message     string    `json:"message,omitempty"`
	Schedule    string    `json:"schedule,omitempty" doc:"The schedule that submitted it."`
	ScheduledAt time.Time `json:"scheduledAt,omitzero"`
	RerunOf     string    `json:"rerunOf,omitempty" doc:"The workload that it is a re-run of."`
	SubmittedAt time.Time `json:"submittedAt"`
	StartedAt   time.Time `json:"startedAt,omitzero" doc:"The start of its first attempt."`
	EndedAt     time.Time `json:"endedAt,omitzero"`
	Attempts    []Attempt `json:"attempts,omitempty" doc:"Oldest first. Claims that went back for lack of room are left out."`
}

// State is where a workload is in its life.
type State string

const (
	Queued    State = "queued"
	Claimed   State = "claimed"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Final reports whether a workload in this state will never change again.
func (s State) Final() bool { return s == Succeeded || s == Failed || s == Cancelled }

// Attempt is one cluster's claim on a workload.
type Attempt struct {
	Number    int64     `json:"number" doc:"The fencing number that its containers get as TOWLINE_ATTEMPT."`
	Cluster   string    `json:"cluster"`
	Outcome   Outcome   `json:"outcome,omitempty" doc:"Absent until it has ended."`
	Reason    Reason    `json:"reason,omitempty"`
	Message   string    `json:"message,omitempty"`
	ClaimedAt time.Time `json:"claimedAt"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	Members   []Member  `json:"members,omitempty"`
}

// Outcome says how an attempt ended, and so what it costs the workload.
type Outcome string

const (
	OutcomeSucceeded Outcome = "succeeded"
	// OutcomeFailed is the workload's own fault, and uses one of maxAttempts.
	OutcomeFailed Outcome = "failed"
	// OutcomeInterrupted uses one of maxInterruptions.
	OutcomeInterrupted Outcome = "interrupted"
	// OutcomeReturned ran nothing and costs nothing: the workload keeps its place in line.
	OutcomeReturned Outcome = "returned"
	// OutcomeRefused ran nothing, for a cause that may be this cluster's alone.
	// It counts as a failure once no other matching cluster is left to try.
	OutcomeRefused   Outcome = "refused"
	OutcomeCancelled Outcome = "cancelled"
)

// Member is one pod of an attempt.
type Member struct {
	Name      string    `json:"name"`
	Index     int       `json:"index"`
	Pod       string    `json:"pod,omitempty"`
	Node      string    `json:"node,omitempty"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	ExitCode  *int32    `json:"exitCode,omitempty"`
	Message   string    `json:"message,omitempty" doc:"The termination message."`
	LogTail   string    `json:"logTail,omitempty" doc:"The end of a failed member's log, where its cluster shares logs."`
}

// Page is one page of a list.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty" doc:"The cursor of the next page; absent on the last."`
}

// Batch is several workloads, stored all or none.
type Batch struct {
	Items []Spec `json:"items"`
}

// Filter selects workloads. Every field that is set must match.
type Filter struct {
	States   []State           `json:"states,omitempty"`
	Queue    string            `json:"queue,omitempty"`
	Cluster  string            `json:"cluster,omitempty"`
	Name     string            `json:"name,omitempty"`
	Schedule string            `json:"schedule,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
}

// Selection chooses the workloads to cancel or re-run.
type Selection struct {
	Filter
	All    bool `json:"all,omitempty" doc:"Required if no filter is set."`
	DryRun bool `json:"dryRun,omitempty" doc:"Only count them."`
}

// Affected answers a Selection.
type Affected struct {
	Count int `json:"count"`
}
