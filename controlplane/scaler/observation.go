package scaler

import "time"

// Timing is the fleet's clock. Tests shorten both fields to compress time.
type Timing struct {
	// Tick is how often Decide is called.
	Tick time.Duration
	// Hour is the period of the shorter learned pattern. A day is 24 of them.
	Hour time.Duration
}

// DefaultTiming is real time.
func DefaultTiming() Timing { return Timing{Tick: 2 * time.Second, Hour: time.Hour} }

// Lookahead is how far ahead Lane.Due must reach.
func (t Timing) Lookahead() time.Duration { return t.Hour / 3 }

// Observation is the whole fleet at one moment.
type Observation struct {
	Now time.Time
	// Since is the previous call's Now, or zero on the first call. Counts of
	// arrivals, starts and finishes cover the time between the two.
	Since time.Time
	// Clusters holds the live clusters.
	Clusters []Cluster
	// Lanes holds those with waiting, new or due work, and those named in a
	// cluster's last Mix, even if they have gone. A cluster that has consumers
	// and no Mix takes one from whichever other lanes are here.
	Lanes []Lane
}

// Lane is work of one queue, priority, selector and shape.
type Lane struct {
	// ID is higher for a newer lane.
	ID int64
	// Clusters names the clusters that may serve the lane. Names that are not
	// in Observation.Clusters are ignored. Lanes with the same clusters should
	// share one slice, which is then read once.
	Clusters []string
	// Waiting counts unclaimed workloads that may start now.
	Waiting    int
	OldestWait time.Duration
	// Arrived counts workloads that entered the lane, claimed since or not,
	// including those that were Due.
	Arrived int
	// Due is the work that schedules and delayed starts will add.
	Due []Due
}

// Due is Count workloads that will enter a lane at a known time.
type Due struct {
	At    time.Time
	Count int
}

// Cohort is Count workloads of about the same age. Within 10% is close enough.
type Cohort struct {
	Age   time.Duration
	Count int
}

// Cluster is one live cluster's settings, work, report and stored state.
type Cluster struct {
	Name string
	// Settings must be valid.
	Settings Settings
	// State is from the cluster's last Decision, or zero.
	State State

	// Held is claimed work that has not started, by time since it entered its lane.
	Held []Cohort
	// Running is started work, by time since its start.
	Running []Cohort
	// Started is new starts, by how long they waited since entering their lane.
	Started []Cohort
	// Finished is attempts that newly ended, however they did, by how long they ran.
	Finished []Cohort

	// Supply counts consumers that have room now, busy ones included.
	Supply int
	// UnplacedFor is how long the oldest unschedulable pod has waited.
	UnplacedFor time.Duration
	// NodeStartups is new measurements of how long a pod waited for a new node.
	// An agent that cannot read nodes must send none.
	NodeStartups []time.Duration
}

func count(cohorts []Cohort) int {
	n := 0
	for _, c := range cohorts {
		n += c.Count
	}
	return n
}

func oldest(cohorts []Cohort) time.Duration {
	var age time.Duration
	for _, c := range cohorts {
		age = max(age, c.Age)
	}
	return age
}
