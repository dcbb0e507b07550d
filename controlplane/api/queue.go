package api

import "time"

// Queue is a queue's settings and its present work. A queue needs no settings in order to take work.
type Queue struct {
	Name string `json:"name"`
	QueueSettings
	// Paused and Counts are only read. Replacing the settings leaves a pause alone.
	Paused bool        `json:"paused,omitempty" doc:"Nothing is claimed from it. What has started runs on."`
	Counts QueueCounts `json:"counts"`
}

// QueueSettings apply to all of a queue's workloads, those that already wait included.
type QueueSettings struct {
	ClusterSelector map[string]string `json:"clusterSelector,omitempty" doc:"Labels that a cluster must have, whatever the workload's own selector says."`
	WhenCutOff      CutOffMode        `json:"whenCutOff,omitempty" enum:"move,hold" doc:"For workloads that do not choose. Default: move."`
	Weight          *int32            `json:"weight,omitempty" doc:"Its share of requested resources when queues contend, from 1 to 1000. Default: 1."`
	MaxRunning      *int32            `json:"maxRunning,omitempty" doc:"The most workloads that are claimed or running at once, in all clusters. Default: no limit."`
	Callback        *Callback         `json:"callback,omitempty" doc:"Only administrators can read it."`
}

// QueueCounts counts a queue's unfinished workloads by state.
type QueueCounts struct {
	Queued  int `json:"queued" doc:"Delayed and blocked ones too. Counted up to 10,000."`
	Claimed int `json:"claimed"`
	Running int `json:"running"`
}

// Limits and defaults of a queue.
const (
	DefaultWeight = 1
	MaxWeight     = 1000
	// MaxCountedQueued is as far as QueueCounts.Queued counts.
	MaxCountedQueued = 10_000
	MaxURLLength     = 2048
)

// Callback is where a queue's workloads are reported once they reach a final state.
type Callback struct {
	URL    string `json:"url" doc:"Gets a POST, signed in the Standard Webhooks way."`
	Secret string `json:"secret,omitempty" doc:"whsec_ and 24 to 64 bytes in base64. Default: the present one, or a new one. Lists leave it out."`
}

// CallbackEvent is the body of a callback.
type CallbackEvent struct {
	// Type is workload.succeeded, workload.failed or workload.cancelled.
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	// Data has no pods and no attempts.
	Data Workload `json:"data"`
}
