package controlplane

import (
	"context"
	"net/http"
	"runtime"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// intakeBytes bounds the bodies of the submissions that one replica works on at a time.
	intakeBytes = 64 << 20
	// A submission counts as at least this much, which bounds their number too.
	leastSubmissionBytes = 32 << 10
	intakePatience       = 5 * time.Second
)

// intake makes submissions wait under overload, so that they cannot take the memory or the
// processor time that lease renewals need.
type intake struct {
	bytes    *semaphore.Weighted
	decoders chan struct{}
}

func newIntake() *intake {
	return &intake{bytes: semaphore.NewWeighted(intakeBytes), decoders: make(chan struct{}, runtime.GOMAXPROCS(0))}
}

// enter waits for room for a body. One of unknown size counts as the largest allowed.
func (in *intake) enter(ctx context.Context, size, limit int64) (leave func(), err error) {
	if size < 0 {
		size = limit
	}
	size = max(size, leastSubmissionBytes)
	ctx, cancel := context.WithTimeout(ctx, intakePatience)
	defer cancel()
	if in.bytes.Acquire(ctx, size) != nil {
		return nil, problem(http.StatusTooManyRequests, "The server is at its limit of %d MiB of submissions in progress. Try again.", intakeBytes>>20)
	}
	return func() { in.bytes.Release(size) }, nil
}

// inTurn lets one decode run for each processor.
func inTurn[B any](in *intake, decode func([]byte) (B, error)) func([]byte) (B, error) {
	return func(data []byte) (B, error) {
		in.decoders <- struct{}{}
		defer func() { <-in.decoders }()
		return decode(data)
	}
}
