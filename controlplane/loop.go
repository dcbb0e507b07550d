package controlplane

import (
	"context"
	"log/slog"
	"time"
)

const (
	// slowPoll bounds the delay of a change whose notification was lost, or never sent.
	slowPoll    = time.Second
	passTimeout = 30 * time.Second
	// After a pass, a loop that is woken rests for this many times as long, so that wake-ups
	// coalesce under load. It rests no longer than its period.
	restFactor = 3
)

// loop repeats a pass, each period and whenever it is woken.
type loop struct {
	name   string
	period time.Duration
	wake   <-chan struct{}
	pass   func(context.Context) error
}

func (l loop) run(ctx context.Context, log *slog.Logger, m metrics) {
	failures, success := m.loopFailures.WithLabelValues(l.name), m.loopSuccess.WithLabelValues(l.name)
	ticker := time.NewTicker(l.period)
	defer ticker.Stop()
	for failing := false; ; {
		began := time.Now()
		limited, cancel := context.WithTimeout(ctx, passTimeout)
		err := l.pass(limited)
		cancel()
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			if failures.Inc(); !failing {
				log.Error("a loop is failing", "loop", l.name, "error", err)
			}
		case failing:
			log.Info("a loop has recovered", "loop", l.name)
		}
		if failing = err != nil; !failing {
			success.SetToCurrentTime()
		}

		rested := time.After(restFactor * time.Since(began))
		for wake, due := (<-chan struct{})(nil), false; !due; {
			select {
			case <-ctx.Done():
				return
			case <-rested:
				wake = l.wake
			case <-wake:
				due = true
			case <-ticker.C:
				due = true
			}
		}
	}
}
