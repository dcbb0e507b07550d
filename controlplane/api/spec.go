// Package api holds Towline's wire types, their validation and the Go client.
// It imports nothing else of Towline's.
package api

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Spec is a workload as submitted: a group of pods that start all together or not at all.
type Spec struct {
	Name             string            `json:"name,omitempty" doc:"For people; need not be unique."`
	Queue            string            `json:"queue,omitempty" doc:"Default: default."`
	Priority         int32             `json:"priority,omitempty" doc:"Higher goes first, within the queue."`
	Labels           map[string]string `json:"labels,omitempty" doc:"To filter by. Not copied to pods."`
	ClusterSelector  map[string]string `json:"clusterSelector,omitempty" doc:"Labels that a cluster must have."`
	IdempotencyKey   string            `json:"idempotencyKey,omitempty" doc:"Within the queue: the same spec gives the same workload, another spec 409."`
	MutexKey         string            `json:"mutexKey,omitempty" doc:"Within the queue: one workload at a time, across all clusters."`
	MaxAttempts      *int32            `json:"maxAttempts,omitempty" doc:"Attempts that may end in the workload's own failure. Default: 1."`
	MaxInterruptions *int32            `json:"maxInterruptions,omitempty" doc:"Evictions, lost nodes and lost clusters that are retried. Default: 10."`
	Timeout          Duration          `json:"timeout,omitzero" doc:"For one attempt, from its start. Default: none."`
	Start            StartMode         `json:"start,omitempty" enum:"placed,ready" doc:"Default: placed."`
	WhenCutOff       CutOffMode        `json:"whenCutOff,omitempty" enum:"move,hold" doc:"Default: the queue's, else move."`
	NotBefore        time.Time         `json:"notBefore,omitzero" doc:"Waits until this time."`
	StartDeadline    Duration          `json:"startDeadline,omitzero" doc:"Fails the workload if it has not started this long after submission, or after notBefore."`
	Pods             []Pod             `json:"pods" doc:"1 to 256, counting replicas."`
}

// Pod is the template of one or more members of a group.
type Pod struct {
	Name        string            `json:"name" doc:"A DNS label, unique in the workload."`
	Replicas    *int32            `json:"replicas,omitempty" doc:"Default: 1."`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Spec        corev1.PodSpec    `json:"spec" doc:"A Kubernetes PodSpec."`
}

// Count is the number of members that the template makes.
func (p Pod) Count() int {
	if p.Replicas == nil {
		return 1
	}
	return int(*p.Replicas)
}

// StartMode says what every member must have reached before any container starts.
type StartMode string

const (
	// StartPlaced waits until every member has been admitted by a node.
	StartPlaced StartMode = "placed"
	// StartReady also waits for volumes, first images and addresses.
	StartReady StartMode = "ready"
)

// CutOffMode says what happens to a running attempt while its cluster cannot reach the control plane.
type CutOffMode string

const (
	// CutOffMove stops the pods by the cluster timeout, and retries anywhere.
	CutOffMove CutOffMode = "move"
	// CutOffHold lets the pods run on.
	CutOffHold CutOffMode = "hold"
)

// Names that Towline puts on member pods, and that a spec may therefore not use.
const (
	ReservedPrefix = "towline.io/"
	LabelWorkload  = ReservedPrefix + "workload"

	EnvWorkload    = "TOWLINE_WORKLOAD"
	EnvMember      = "TOWLINE_MEMBER"
	EnvIndex       = "TOWLINE_INDEX"
	EnvReplicas    = "TOWLINE_REPLICAS"
	EnvAttempt     = "TOWLINE_ATTEMPT"
	EnvScheduledAt = "TOWLINE_SCHEDULED_AT"
	EnvPeerPrefix  = "TOWLINE_PEER_"
)
