package api

// Queue holds the settings of a queue. A queue needs none in order to take work.
type Queue struct {
	Name string `json:"name"`
	QueueSettings
}

// QueueSettings apply to all of a queue's workloads, those that already wait included.
type QueueSettings struct {
	ClusterSelector map[string]string `json:"clusterSelector,omitempty" doc:"Labels that a cluster must have, whatever the workload's own selector says."`
	WhenCutOff      CutOffMode        `json:"whenCutOff,omitempty" enum:"move,hold" doc:"For workloads that do not choose. Default: move."`
}
