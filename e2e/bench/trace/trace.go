// Package trace reads and generates the load that benchmarks replay.
package trace

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// Lengths of time, in the seconds that traces count in.
const (
	Hour = 3600.0
	Day  = 24 * Hour
)

const (
	// MaxJobs bounds the memory that one trace takes.
	MaxJobs = 20_000_000
	// maxDuration cuts services that never end down to jobs.
	maxDuration = Hour
	// meanRateDuration is how long jobs run in a trace that has only counts.
	meanRateDuration = 60.0
)

// Job is one workload, in seconds.
type Job struct {
	Submit, Duration float64
}

// Trace is jobs in order of submission. Second 0 is on the hour.
type Trace struct {
	Jobs   []Job
	Length float64
	// Skipped counts rows that were left out for having no duration.
	Skipped int
}

// Window is the part of a trace to replay, in seconds.
type Window struct {
	From, Length float64
}

func (w Window) holds(t float64) bool { return t >= w.From && t < w.From+w.Length }

func sortJobs(jobs []Job) {
	slices.SortStableFunc(jobs, func(a, b Job) int { return cmp.Compare(a.Submit, b.Submit) })
}

// Spikes describes load that peaks on the hour.
type Spikes struct {
	// OnTheHour jobs arrive within Spread seconds of each hour.
	OnTheHour int
	Spread    float64
	// Between more arrive at random times in each hour.
	Between int
	// Durations are log-normal about MedianDuration.
	MedianDuration float64
}

// Generate returns length seconds of the load.
func (s Spikes) Generate(length float64, seed uint64) Trace {
	const durationSigma = 0.6
	rng := rand.New(rand.NewPCG(seed, 0))
	var jobs []Job
	add := func(n int, from, spread float64) {
		for range n {
			submit := from + spread*rng.Float64()
			duration := s.MedianDuration * math.Exp(durationSigma*rng.NormFloat64())
			if submit < length {
				jobs = append(jobs, Job{submit, min(duration, maxDuration)})
			}
		}
	}
	for hour := 0.0; hour < length; hour += Hour {
		add(s.OnTheHour, hour, s.Spread)
		add(s.Between, hour, Hour)
	}
	sortJobs(jobs)
	return Trace{Jobs: jobs, Length: length}
}
