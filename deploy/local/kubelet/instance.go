package kubelet

import (
	"crypto/rand"
	"io"
	"strings"
	"sync"
	"time"
)

// An Exit is how a container ends.
type Exit struct {
	Code int
	// Reason defaults to Completed or Error, by the code.
	Reason string
	// Message is the termination message.
	Message string
}

// An instance is one run of a container, in either runtime.
type instance struct {
	id        string
	startedAt time.Time
	worker    *worker
	container *container
	signalled bool // belongs to the worker

	// The runtime sets these before anyone else sees the instance.
	scripted        bool
	terminate, kill func()
	openLog         func() (io.ReadSeekCloser, error)

	recorded  chan struct{} // closed once the start is on record; an exit waits for that
	finishing sync.Once
	done      chan struct{} // closed once exit and stoppedAt are set
	exit      Exit
	stoppedAt time.Time
}

func newInstance(w *worker, c *container) *instance {
	return &instance{
		id: "simulated://" + strings.ToLower(rand.Text()), startedAt: time.Now(), worker: w, container: c,
		terminate: func() {}, kill: func() {}, openLog: fixedLog(""),
		recorded: make(chan struct{}), done: make(chan struct{}),
	}
}

// finish ends the instance, and reports whether it was still running.
func (i *instance) finish(exit Exit) (wasRunning bool) {
	i.finishing.Do(func() {
		<-i.recorded
		switch {
		case exit.Reason != "":
		case exit.Code == 0:
			exit.Reason = "Completed"
		default:
			exit.Reason = "Error"
		}
		i.exit, i.stoppedAt, wasRunning = exit, time.Now(), true
		i.worker.kubelet.record.amend(i.container, func(entry *Run) {
			entry.Stopped, entry.ExitCode, entry.Reason = i.stoppedAt, exit.Code, exit.Reason
		})
		close(i.done)
		i.worker.wakeUp()
	})
	return wasRunning
}

func (i *instance) hasExited() bool {
	select {
	case <-i.done:
		return true
	default:
		return false
	}
}

type textLog struct{ *strings.Reader }

func (textLog) Close() error { return nil }

func fixedLog(text string) func() (io.ReadSeekCloser, error) {
	return func() (io.ReadSeekCloser, error) { return textLog{strings.NewReader(text)}, nil }
}
