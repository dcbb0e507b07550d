package scaler

// State is what the scaler remembers of one cluster. Store each part as JSON
// and treat its fields as private. The zero value is a new cluster.
type State struct {
	// Recent changes on every tick, except while the cluster sleeps.
	Recent Recent `json:"recent"`
	// Learned changes at most once a minute, and never while the cluster sleeps.
	Learned *Learned `json:"learned,omitempty"`
}

// Recent is the small, fast part of State. Times are seconds since 1970.
type Recent struct {
	// At is the last tick that the cluster was awake for.
	At float64 `json:"at,omitempty"`
	// Hour is the Timing.Hour that the state was learned under.
	Hour float64 `json:"hour,omitempty"`
	// Awake is false while there is no work to size for, now or soon.
	Awake      bool    `json:"awake,omitempty"`
	ActiveAt   float64 `json:"activeAt,omitempty"`
	ArrivedAt  float64 `json:"arrivedAt,omitempty"`
	ForeseenAt float64 `json:"foreseenAt,omitempty"`

	Consumers int       `json:"consumers,omitempty"`
	Orders    orders    `json:"orders,omitempty"`
	Growth    growth    `json:"growth,omitzero"`
	Windows   windows   `json:"windows,omitzero"`
	Trend     trend     `json:"trend,omitzero"`
	Budget    budget    `json:"budget,omitzero"`
	Announced announced `json:"announced,omitempty"`
	Overdue   overdue   `json:"overdue,omitzero"`
	Notes     notes     `json:"notes,omitzero"`
}

// Learned is the large, slow part of State. It is replaced, never edited.
type Learned struct {
	Hourly    hourly    `json:"hourly"`
	Daily     daily     `json:"daily,omitzero"`
	Durations durations `json:"durations"`
	Mixes     mixes     `json:"mixes"`
	// Weights is Recent.Trend, solved.
	Weights features `json:"weights"`
}

// notes is what has been seen since Learned was last replaced.
type notes struct {
	Since float64 `json:"since,omitempty"`
	// Arrivals has a count for each slot from FirstSlot on. The last is still filling.
	FirstSlot int64     `json:"firstSlot,omitempty"`
	Arrivals  []float64 `json:"arrivals,omitempty"`
	// Finished is keyed by duration bin, and Lanes by lane.
	Finished tally `json:"finished,omitempty"`
	Lanes    tally `json:"lanes,omitempty"`
}
