package api

import "time"

// Limits of the REST API.
const (
	DefaultPageSize = 100
	MaxPageSize     = 1000
	// MaxBatchBytes bounds the body of a batch of workloads.
	MaxBatchBytes = 16 << 20
	// MaxWait bounds how long a reply is held. A longer wait is cut to it.
	MaxWait = 5 * time.Minute

	MinSecretLength = 16
	MaxSecretLength = 256
	// MaxNamedQueues bounds the queues that a cluster or a token is limited to.
	MaxNamedQueues = 256
)
