package api

import "time"

// Schedule submits a workload at the times that a cron expression gives.
type Schedule struct {
	Name string `json:"name"`
	ScheduleSpec
	// Status is only read.
	Status ScheduleStatus `json:"status"`
}

// ScheduleSpec is a schedule as written.
type ScheduleSpec struct {
	Cron     string      `json:"cron" doc:"Five fields, as in 30 2 * * *; or @hourly, @daily, @weekly, @monthly, @yearly, or @every 90s."`
	TimeZone string      `json:"timeZone,omitempty" doc:"An IANA name, as in Europe/Berlin. Default: UTC."`
	Jitter   Duration    `json:"jitter,omitzero" doc:"Delays every firing by the same part of this, which the name decides. At most 24h."`
	Overlap  OverlapMode `json:"overlap,omitempty" enum:"skip,allow" doc:"What a firing does while an earlier one is unfinished. Default: skip."`
	CatchUp  CatchUpMode `json:"catchUp,omitempty" enum:"latest,all,none" doc:"Which of the firings that downtime has missed are made up. Default: latest."`
	Suspend  *bool       `json:"suspend,omitempty" doc:"Left out, it stays as it is. Firings that a suspension covers are not made up."`
	Workload Spec        `json:"workload" doc:"Without idempotencyKey and notBefore. Its name defaults to the schedule's. Lists leave out its pods."`
}

// Suspended reports whether the schedule is kept from firing.
func (s ScheduleSpec) Suspended() bool { return s.Suspend != nil && *s.Suspend }

// OverlapMode says what a firing does while an earlier one is unfinished.
type OverlapMode string

const (
	OverlapSkip  OverlapMode = "skip"
	OverlapAllow OverlapMode = "allow"
)

// CatchUpMode says which missed firings are made up.
type CatchUpMode string

const (
	CatchUpLatest CatchUpMode = "latest"
	// CatchUpAll needs OverlapAllow.
	CatchUpAll CatchUpMode = "all"
	// CatchUpNone drops a firing that is more than a minute late.
	CatchUpNone CatchUpMode = "none"
)

// ScheduleStatus is what a schedule has done.
type ScheduleStatus struct {
	NextAt        time.Time `json:"nextAt,omitzero" doc:"Its next firing, with jitter. Absent while suspended."`
	LastFiredAt   time.Time `json:"lastFiredAt,omitzero" doc:"When it last submitted a workload."`
	LastWorkload  string    `json:"lastWorkload,omitempty"`
	LastState     State     `json:"lastState,omitempty" doc:"That workload's state, while it is kept."`
	LastSuccessAt time.Time `json:"lastSuccessAt,omitzero" doc:"When one of its workloads last ended as succeeded."`
	LastSkippedAt time.Time `json:"lastSkippedAt,omitzero"`
	SkipMessage   string    `json:"skipMessage,omitempty" doc:"Why that firing was skipped."`
	Overdue       bool      `json:"overdue,omitempty" doc:"A firing has not succeeded by the time of the next one."`
	CreatedAt     time.Time `json:"createdAt,omitzero"`
	UpdatedAt     time.Time `json:"updatedAt,omitzero" doc:"When its spec last changed."`
}

// MaxJitter bounds ScheduleSpec.Jitter.
const MaxJitter = Duration(24 * time.Hour)
