package scaler

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// Signal is the measure that a cluster is sized by.
type Signal string

const (
	// SignalLatency holds the wait within Settings.TargetLatency.
	SignalLatency Signal = "latency"
	// SignalArrivalRate gives each consumer Settings.Target arrivals a second.
	SignalArrivalRate Signal = "arrivalRate"
	// SignalConcurrency gives each consumer Settings.Target unfinished workloads.
	SignalConcurrency Signal = "concurrency"
)

// Settings is what an administrator chooses for one cluster. Start from
// DefaultSettings: a zero field means zero.
type Settings struct {
	Min int `json:"min"`
	Max int `json:"max"`
	// TargetLatency is the wait that 95% of workloads should stay within.
	TargetLatency time.Duration `json:"targetLatency"`
	Signal        Signal        `json:"signal"`
	// Target is the load for one consumer. SignalLatency does not use it.
	Target float64 `json:"target"`
	// BurstCapacity is the least number of idle consumers in an active cluster.
	BurstCapacity int `json:"burstCapacity"`
	// Activation is the backlog that must be exceeded to leave zero before
	// any of it is older than TargetLatency.
	Activation int `json:"activation"`
	// Cooldown is how long a cluster must be idle before it falls to zero.
	Cooldown     time.Duration `json:"cooldown"`
	StableWindow time.Duration `json:"stableWindow"`
	PanicWindow  time.Duration `json:"panicWindow"`
}

// DefaultSettings returns the settings of a new cluster.
func DefaultSettings() Settings {
	return Settings{
		Max:           1000,
		TargetLatency: 30 * time.Second,
		Signal:        SignalLatency,
		Cooldown:      5 * time.Minute,
		StableWindow:  time.Minute,
		PanicWindow:   6 * time.Second,
	}
}

// SettingError names a setting, by its JSON name, and what is wrong with it.
type SettingError struct {
	Field   string
	Problem string
}

func (e *SettingError) Error() string { return e.Field + " " + e.Problem }

// Validate returns a *SettingError for each bad setting, joined.
func (s Settings) Validate() error {
	var errs []error
	check := func(ok bool, field, problem string) {
		if !ok {
			errs = append(errs, &SettingError{Field: field, Problem: problem})
		}
	}
	const negative, notPositive = "must not be negative", "must be above zero"
	check(s.Min >= 0, "min", negative)
	check(s.Max >= 0, "max", negative)
	check(s.Max < 0 || s.Min <= s.Max, "min", fmt.Sprintf("must not be above max (%d)", s.Max))
	check(s.TargetLatency > 0, "targetLatency", notPositive)
	switch s.Signal {
	case SignalLatency:
	case SignalArrivalRate, SignalConcurrency:
		check(s.Target > 0 && !math.IsInf(s.Target, 0), "target", notPositive+" for signal "+string(s.Signal))
	default:
		check(false, "signal", "must be latency, arrivalRate or concurrency")
	}
	check(s.BurstCapacity >= 0, "burstCapacity", negative)
	check(s.Activation >= 0, "activation", negative)
	check(s.Cooldown >= 0, "cooldown", negative)
	check(s.StableWindow > 0, "stableWindow", notPositive)
	check(s.PanicWindow > 0, "panicWindow", notPositive)
	check(s.PanicWindow <= s.StableWindow, "panicWindow", "must not be longer than stableWindow")
	return errors.Join(errs...)
}
