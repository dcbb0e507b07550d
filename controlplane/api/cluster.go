package api

import "time"

// Cluster is a registered cluster, and what its agent last reported.
type Cluster struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	Queues []string          `json:"queues,omitempty" doc:"The only queues that it serves. Default: all."`
	Scaler ScalerSettings    `json:"scaler" doc:"Every field is filled in."`

	State   ClusterState `json:"state" enum:"new,ready,silent,suspended,draining,drained,lost"`
	Message string       `json:"message,omitempty" doc:"Explains any state but ready."`
	// Claimed and Running count the attempts that it holds.
	Claimed   int `json:"claimed"`
	Running   int `json:"running"`
	Consumers int `json:"consumers" doc:"The scaler's count."`

	Report        ClusterReport `json:"report"`
	AgentVersion  string        `json:"agentVersion,omitempty"`
	SharesLogs    bool          `json:"sharesLogs,omitempty"`
	CreatedAt     time.Time     `json:"createdAt"`
	LastContact   time.Time     `json:"lastContact,omitzero"`
	DrainDeadline time.Time     `json:"drainDeadline,omitzero"`
}

// ClusterState says whether a cluster takes work.
type ClusterState string

const (
	// ClusterNew has never heard from an agent.
	ClusterNew   ClusterState = "new"
	ClusterReady ClusterState = "ready"
	// ClusterSilent has let its lease run out.
	ClusterSilent ClusterState = "silent"
	// ClusterSuspended failed all that it claimed, and takes only probes until one succeeds.
	ClusterSuspended ClusterState = "suspended"
	// ClusterDraining takes no work and still holds some; ClusterDrained holds none.
	ClusterDraining ClusterState = "draining"
	ClusterDrained  ClusterState = "drained"
	// ClusterLost was declared lost, and takes no work until it is resumed.
	ClusterLost ClusterState = "lost"
)

// ScalerSettings sizes a cluster. A field that is left out keeps its value, or its default.
type ScalerSettings struct {
	Min           *int      `json:"min,omitempty" doc:"Default: 0."`
	Max           *int      `json:"max,omitempty" doc:"Bounds all that the cluster holds. Default: 1000."`
	TargetLatency *Duration `json:"targetLatency,omitempty" doc:"The wait that 95% of workloads should stay within. Default: 30s."`
	Signal        *string   `json:"signal,omitempty" enum:"latency,arrivalRate,concurrency" doc:"Default: latency."`
	Target        *float64  `json:"target,omitempty" doc:"One consumer's load, for the signals arrivalRate and concurrency."`
	BurstCapacity *int      `json:"burstCapacity,omitempty" doc:"The fewest idle consumers in an active cluster. Default: 0."`
	Activation    *int      `json:"activation,omitempty" doc:"The backlog to exceed before leaving zero. Default: 0."`
	Cooldown      *Duration `json:"cooldown,omitempty" doc:"Idle time before falling to zero. Default: 5m."`
	StableWindow  *Duration `json:"stableWindow,omitempty" doc:"Default: 1m."`
	PanicWindow   *Duration `json:"panicWindow,omitempty" doc:"Default: 6s."`
}

// NewCluster registers a cluster.
type NewCluster struct {
	Name   string            `json:"name" doc:"A DNS label."`
	Labels map[string]string `json:"labels,omitempty"`
	Queues []string          `json:"queues,omitempty" doc:"The only queues that it serves. Default: all."`
	Scaler ScalerSettings    `json:"scaler,omitzero"`
	Token  string            `json:"token,omitempty" doc:"An agent token that you already hold. Default: a new one."`
}

// CreatedCluster is a new cluster with its agent token, which cannot be read again.
type CreatedCluster struct {
	Cluster
	Token string `json:"token"`
}

// ClusterUpdate changes a cluster. What is left out stays as it is.
type ClusterUpdate struct {
	Labels map[string]*string `json:"labels,omitempty" doc:"Labels to set; null removes one."`
	Queues *[]string          `json:"queues,omitempty" doc:"Replaces the list; an empty one means all queues."`
	Scaler ScalerSettings     `json:"scaler,omitzero"`
}

// Drain stops a cluster from claiming, and returns what it has not started.
type Drain struct {
	Deadline *Duration `json:"deadline,omitempty" doc:"After this long, running work moves too, at no cost in retries. Default: it runs to its end."`
}

// ScalerDecision is one sizing of a cluster, with what it was made from.
type ScalerDecision struct {
	At        time.Time    `json:"at"`
	Consumers int          `json:"consumers"`
	Reason    string       `json:"reason"`
	Message   string       `json:"message"`
	Inputs    ScalerInputs `json:"inputs"`
}

// ScalerInputs is a cluster's share of the demand, and what the scaler has learned of it.
type ScalerInputs struct {
	QueueLatencySeconds float64 `json:"queueLatencySeconds"`
	Depth               float64 `json:"depth" doc:"Work that has not started, claimed or not."`
	Busy                int     `json:"busy"`
	Running             int     `json:"running" doc:"Those of busy that have started. With depth, it is the whole demand."`
	ArrivalRate         float64 `json:"arrivalRate" doc:"Workloads a second."`
	ConsumerRate        float64 `json:"consumerRate" doc:"Workloads a second that one busy consumer finishes."`
	Forecast            float64 `json:"forecast" doc:"The most consumers that work is expected to need within one node start-up."`
	Headroom            float64 `json:"headroom"`
	NodeStartupSeconds  float64 `json:"nodeStartupSeconds"`
}
