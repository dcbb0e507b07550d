package api

import "time"

// Role says what a token may do.
type Role string

const (
	// RoleAdmin may do everything but act as an agent.
	RoleAdmin Role = "admin"
	// RoleSubmitter submits, reads and cancels workloads in its queues.
	RoleSubmitter Role = "submitter"
	// RoleViewer reads workloads and clusters.
	RoleViewer Role = "viewer"
	// RoleAgent takes work for one cluster.
	RoleAgent Role = "agent"
)

// Token describes a token. Only a hash of its secret is stored.
type Token struct {
	ID        string    `json:"id"`
	Name      string    `json:"name,omitempty"`
	Role      Role      `json:"role" enum:"admin,submitter,viewer,agent"`
	Queues    []string  `json:"queues,omitempty"`
	Cluster   string    `json:"cluster,omitempty"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
}

// NewToken asks for a token. A cluster may have several, so that one can be replaced without downtime.
type NewToken struct {
	Name    string   `json:"name,omitempty" doc:"For people; says who cancelled a workload."`
	Role    Role     `json:"role" enum:"admin,submitter,viewer,agent"`
	Queues  []string `json:"queues,omitempty" doc:"Required for a submitter: the queues that it may use."`
	Cluster string   `json:"cluster,omitempty" doc:"Required for an agent."`
	Secret  string   `json:"secret,omitempty" doc:"A secret that you already hold. Default: a new one."`
}

// CreatedToken is a new token with its secret, which cannot be read again.
type CreatedToken struct {
	Token
	Secret string `json:"secret"`
}

// Identity says who the caller is, and what it has reached.
type Identity struct {
	Token    Token  `json:"token"`
	Version  string `json:"version" doc:"The control plane's."`
	Protocol int    `json:"protocol" doc:"The agent protocol that the control plane speaks."`
}
