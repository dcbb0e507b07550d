package scaler

import "time"

// State is what the scaler remembers of one cluster. Store each part as JSON
// and treat its fields as private. The zero value is a new cluster.
type State struct {
	// Recent changes on every tick while the cluster is active.
	Recent Recent `json:"recent"`
	// Learned changes at most once a minute, and never while the cluster is idle.
	Learned *Learned `json:"learned,omitempty"`
}

// Recent is the small, fast part of State.
type Recent struct {
	ActiveAt time.Time `json:"activeAt,omitzero"`
}

// Learned is the large, slow part of State.
type Learned struct{}
