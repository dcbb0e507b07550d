package manifest

import "github.com/towline/towline/controlplane/api"

// The kinds that `towline apply` takes.
const (
	KindCluster  = "Cluster"
	KindQueue    = "Queue"
	KindSchedule = "Schedule"
)

// Object is a document read as a cluster, a queue or a schedule. It has no defaults yet, and is not validated.
type Object struct {
	Document
	Head
	// Only the one that Kind names is set.
	Cluster  ClusterSettings
	Queue    api.QueueSettings
	Schedule api.ScheduleSpec
}

// Head says which object a document is about.
type Head struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// ClusterSettings is what a file says of a cluster. It has no token, since files are kept in Git.
type ClusterSettings struct {
	Labels map[string]string  `json:"labels,omitempty"`
	Queues []string           `json:"queues,omitempty"`
	Scaler api.ScalerSettings `json:"scaler,omitzero"`
}

// Object reads the document as the kind that it names.
func (d Document) Object() (o Object, err error) {
	switch o.Document = d; d.kind() {
	case KindCluster:
		var c struct {
			Head
			ClusterSettings
		}
		err = api.DecodeStrict(d.json, &c)
		o.Head, o.Cluster = c.Head, c.ClusterSettings
	case KindQueue:
		var q struct {
			Head
			api.QueueSettings
		}
		err = api.DecodeStrict(d.json, &q)
		o.Head, o.Queue = q.Head, q.QueueSettings
	case KindSchedule:
		var s struct {
			Head
			api.ScheduleSpec
		}
		err = api.DecodeStrict(d.json, &s)
		o.Head, o.Schedule = s.Head, s.ScheduleSpec
	default:
		err = refusal("kind", "must be Cluster, Queue or Schedule; `towline submit` takes workloads, Pods and Jobs")
	}
	return o, d.Explain(err)
}
