package queue

import (
	"errors"
	"net/http"
	"time"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/controlplane/scaler"
)

func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// overlay returns s with the given fields changed, if the result is valid.
func overlay(s scaler.Settings, given api.ScalerSettings) (scaler.Settings, error) {
	set(&s.Min, given.Min)
	set(&s.Max, given.Max)
	set(&s.TargetLatency, (*time.Duration)(given.TargetLatency))
	set(&s.Signal, (*scaler.Signal)(given.Signal))
	set(&s.Target, given.Target)
	set(&s.BurstCapacity, given.BurstCapacity)
	set(&s.Activation, given.Activation)
	set(&s.Cooldown, (*time.Duration)(given.Cooldown))
	set(&s.StableWindow, (*time.Duration)(given.StableWindow))
	set(&s.PanicWindow, (*time.Duration)(given.PanicWindow))

	err := s.Validate()
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return s, err
	}
	invalid := problem(http.StatusUnprocessableEntity, "The scaler's settings are not valid.")
	for _, err := range joined.Unwrap() {
		if e, ok := errors.AsType[*scaler.SettingError](err); ok {
			invalid.Errors = append(invalid.Errors, api.FieldError{Location: "scaler." + e.Field, Message: e.Problem})
		}
	}
	return s, invalid
}

func wireSettings(s scaler.Settings) api.ScalerSettings {
	return api.ScalerSettings{
		Min: &s.Min, Max: &s.Max, TargetLatency: (*api.Duration)(&s.TargetLatency),
		Signal: (*string)(&s.Signal), Target: &s.Target, BurstCapacity: &s.BurstCapacity, Activation: &s.Activation,
		Cooldown: (*api.Duration)(&s.Cooldown), StableWindow: (*api.Duration)(&s.StableWindow), PanicWindow: (*api.Duration)(&s.PanicWindow),
	}
}

// CompleteScaler returns the settings that a new cluster would get from given, if they are valid.
func CompleteScaler(given api.ScalerSettings) (api.ScalerSettings, error) {
	s, err := overlay(scaler.DefaultSettings(), given)
	return wireSettings(s), err
}
