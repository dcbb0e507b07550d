// Package controlplane serves Towline's REST API, and runs its timers.
package controlplane

import (
	"context"
	"errors"
)

// Run migrates the database and serves until ctx ends.
func Run(_ context.Context, config Config) error {
	if err := config.validate(); err != nil {
		return err
	}
	return errors.New("the server is not implemented yet")
}
