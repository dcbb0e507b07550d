package kubelet

import (
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A container is one entry of a pod's spec, through all its restarts.
type container struct {
	spec          *corev1.Container
	init, sidecar bool
	restartPolicy corev1.RestartPolicy

	// Any goroutine may read these; nil until there has been such a run.
	latest, previous atomic.Pointer[instance]
	// entries are its runs in the record, and guarded by the record's lock.
	entries []*Run

	// The rest belongs to the worker.
	running   bool // as last observed, so that one pass sees one state
	starts    int
	restartAt time.Time
	waiting   corev1.ContainerStateWaiting // why it cannot start; empty if nothing is wrong
	retryAt   time.Time                    // after a failure to build its environment
	image     image
}

func containersOf(pod *corev1.Pod) []*container {
	var containers []*container
	for i := range pod.Spec.InitContainers {
		c := &container{spec: &pod.Spec.InitContainers[i], init: true, restartPolicy: corev1.RestartPolicyOnFailure}
		switch {
		case c.spec.RestartPolicy != nil && *c.spec.RestartPolicy == corev1.ContainerRestartPolicyAlways:
			c.sidecar, c.restartPolicy = true, corev1.RestartPolicyAlways
		case pod.Spec.RestartPolicy == corev1.RestartPolicyNever:
			c.restartPolicy = corev1.RestartPolicyNever
		}
		containers = append(containers, c)
	}
	for i := range pod.Spec.Containers {
		containers = append(containers, &container{spec: &pod.Spec.Containers[i], restartPolicy: pod.Spec.RestartPolicy})
	}
	return containers
}

// observe notices an exit. The first restart is immediate; later ones back off.
func (c *container) observe(timing Timing) {
	run := c.latest.Load()
	if !c.running || !run.hasExited() {
		return
	}
	c.running = false
	if c.starts > 1 && !c.finished() {
		delay := timing.backOff(c.starts - 1)
		c.restartAt = run.stoppedAt.Add(delay)
		c.waiting = corev1.ContainerStateWaiting{
			Reason: "CrashLoopBackOff", Message: fmt.Sprintf("back-off %s restarting failed container=%s", delay, c.spec.Name),
		}
	}
}

func (c *container) exited() bool { return c.starts > 0 && !c.running }

func (c *container) succeeded() bool { return c.exited() && c.latest.Load().exit.Code == 0 }

// finished reports whether c has exited and is not to be restarted.
func (c *container) finished() bool {
	switch c.restartPolicy {
	case corev1.RestartPolicyNever:
		return c.exited()
	case corev1.RestartPolicyOnFailure:
		return c.succeeded()
	default:
		return false
	}
}

// blocks reports whether c keeps the containers after it from starting.
func (c *container) blocks() bool {
	if c.sidecar {
		return c.starts == 0
	}
	return c.init && !c.succeeded()
}
