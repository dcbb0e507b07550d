package kubelet

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// A Run is what really became of one container. Its times carry this process's
// monotonic clock, so they compare across kubelets, and are zero for what has
// not happened. Its maps are shared and must not be changed.
type Run struct {
	Namespace, Pod      string
	UID                 types.UID
	Labels, Annotations map[string]string // the pod's, on arrival
	Node                string
	Container           string
	Init                bool // true of native sidecars too
	Restarts            int  // each restart adds a Run

	// Rejected is the reason why the pod was not admitted, if it was not.
	Rejected string
	// From Admitted until Vacated, the pod had room on its node. It gives that up
	// when it ends, leaves the API or loses its node.
	Admitted, Vacated time.Time

	// Env is the resolved environment, once started.
	Env map[string]string
	// Signalled is when the container was sent SIGTERM.
	Started, Signalled, Stopped time.Time
	// ExitCode and Reason are set once stopped.
	ExitCode int
	Reason   string
}

// Running reports whether the container has started and not stopped.
func (r Run) Running() bool { return !r.Started.IsZero() && r.Stopped.IsZero() }

// Record returns a Run for every container of every pod that came up for
// admission, in that order, whether or not it ever started. Restarts come where
// they happened. It stays readable after [Kubelet.Stop].
func (k *Kubelet) Record() []Run {
	k.record.mu.Lock()
	defer k.record.mu.Unlock()
	runs := make([]Run, len(k.record.runs))
	for i, run := range k.record.runs {
		runs[i] = *run
	}
	return runs
}

type record struct {
	mu   sync.Mutex // also guards each container's entries; no lock is taken under it
	runs []*Run
}

func (r *record) arrived(w *worker, in inbox) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range w.containers {
		run := &Run{
			Namespace: in.pod.Namespace, Pod: in.pod.Name, UID: in.pod.UID, Labels: in.pod.Labels, Annotations: in.pod.Annotations,
			Node: w.node.name, Container: c.spec.Name, Init: c.init,
		}
		if in.rejection != nil {
			run.Rejected = in.rejection.reason
		} else {
			run.Admitted = in.arrived
		}
		r.runs = append(r.runs, run)
		c.entries = []*Run{run}
	}
}

func (r *record) vacated(w *worker) {
	now := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range w.containers {
		for _, run := range c.entries {
			run.Vacated = now
		}
	}
}

func (r *record) started(c *container, env map[string]string, at time.Time) {
	r.amend(c, func(run *Run) {
		if !run.Started.IsZero() {
			run = new(*run)
			run.Restarts++
			run.Signalled, run.Stopped, run.ExitCode, run.Reason = time.Time{}, time.Time{}, 0, ""
			r.runs, c.entries = append(r.runs, run), append(c.entries, run)
		}
		run.Env, run.Started = env, at
	})
}

// amend changes c's latest entry, if a record is kept.
func (r *record) amend(c *container, change func(*Run)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(c.entries) > 0 {
		change(c.entries[len(c.entries)-1])
	}
}
