package scaler

// Reason says what set a cluster's count.
type Reason string

const (
	ReasonIdle            Reason = "Idle"
	ReasonBelowActivation Reason = "BelowActivation"
	ReasonCooldown        Reason = "Cooldown"
	ReasonMin             Reason = "Min"
	ReasonMax             Reason = "Max"
	ReasonDemand          Reason = "Demand"
	ReasonBacklog         Reason = "Backlog"
	ReasonForecast        Reason = "Forecast"
	ReasonPanic           Reason = "Panic"
	ReasonBurstCapacity   Reason = "BurstCapacity"
	ReasonCannotGrow      Reason = "CannotGrow"
	ReasonOverflow        Reason = "Overflow"
)

// Message says the reason in a sentence.
func (r Reason) Message() string { return messages[r] }

var messages = map[Reason]string{
	ReasonIdle:            "There is no work, and none is expected.",
	ReasonBelowActivation: "The backlog has not passed the activation threshold or the target latency.",
	ReasonCooldown:        "The cluster is idle and waits out its cooldown.",
	ReasonMin:             "The count is held at min.",
	ReasonMax:             "The count is held at max.",
	ReasonDemand:          "The count follows the present load.",
	ReasonBacklog:         "The count is what starts the backlog within the target latency.",
	ReasonForecast:        "Consumers are kept warm for work that is expected.",
	ReasonPanic:           "Load rose sharply, so the count follows the panic window.",
	ReasonBurstCapacity:   "Idle consumers are kept as burstCapacity asks.",
	ReasonCannotGrow:      "New nodes are overdue, so other clusters take the rest of this one's share.",
	ReasonOverflow:        "The cluster takes on another's share, because it has room or the other cannot grow.",
}

// Decision is one cluster's size, why, and what to store for the next call.
type Decision struct {
	Cluster string `json:"cluster"`
	// Consumers counts busy and idle consumers together.
	Consumers int    `json:"consumers"`
	Reason    Reason `json:"reason"`
	Inputs    Inputs `json:"inputs"`
	// Mix is the lanes that idle consumers should expect, largest share first.
	// The shares add up to 1. It is empty when there is nothing to go by.
	Mix []LaneShare `json:"mix,omitempty"`

	State State `json:"-"`
	// RecentChanged and LearnedChanged say which parts of State need storing.
	RecentChanged  bool `json:"-"`
	LearnedChanged bool `json:"-"`
}

// Inputs is what a Decision was made from. Demand is the cluster's share of it.
type Inputs struct {
	// QueueLatencySeconds is Depth over the rate of consumption, and at least
	// the age of the oldest waiting workload.
	QueueLatencySeconds float64 `json:"queueLatencySeconds"`
	// Depth is work that has not started, claimed or not.
	Depth float64 `json:"depth"`
	// Busy counts held and running workloads, and Running only the latter.
	Busy    int `json:"busy"`
	Running int `json:"running"`
	// ArrivalRate is workloads a second over the stable window.
	ArrivalRate float64 `json:"arrivalRate"`
	// ConsumerRate is the workloads a second that one busy consumer finishes.
	ConsumerRate float64 `json:"consumerRate"`
	// Forecast is the most consumers that work is expected to need within one
	// node start-up.
	Forecast float64 `json:"forecast"`
	// Headroom is the consumers added to Forecast for its uncertainty. It is
	// negative where the queue absorbs more than the forecast allows for.
	Headroom           float64 `json:"headroom"`
	NodeStartupSeconds float64 `json:"nodeStartupSeconds"`
}

// LaneShare is one lane's part of the work that a cluster expects.
type LaneShare struct {
	Lane  int64   `json:"lane"`
	Share float64 `json:"share"`
}
