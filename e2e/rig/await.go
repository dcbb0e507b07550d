package rig

import (
	"testing"
	"time"
)

// patience is generous because tests share a few cores with many servers. No test measures speed.
const patience = 2 * time.Minute

// Await polls until check holds, and returns its value. On giving up it shows the last one.
func Await[T any](t testing.TB, what string, check func() (T, bool)) T {
	t.Helper()
	deadline := time.After(patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		value, ok := check()
		if ok {
			return value
		}
		select {
		case <-deadline:
			t.Fatalf("gave up waiting until %s; last saw %+v", what, value)
		case <-time.After(pause):
		}
	}
}

// Until polls until a condition holds.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	Await(t, what, func() (bool, bool) { ok := holds(); return ok, ok })
}
