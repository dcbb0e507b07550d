package kubelet

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// SetTiming changes the delays for waits that begin from now on.
func (k *Kubelet) SetTiming(timing Timing) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.timing = timing.withDefaults()
}

// SetPuller has puller decide every image pull from now on. With nil, as at the
// start, pulls succeed at once.
func (k *Kubelet) SetPuller(puller Puller) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.puller = puller
}

// RejectNext rejects the next n pods that would have been admitted, on any node,
// with OutOfcpu.
func (k *Kubelet) RejectNext(n int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.rejections = n
}

// An Eviction is a kubelet's own decision to stop a pod. Its containers get
// SIGTERM and one second.
type Eviction struct {
	// Message defaults to one about memory.
	Message string
	// EventOnly leaves an Evicted event as the only sign, so that the phase
	// follows the exit codes. Otherwise the pod also fails with the reason
	// Evicted and a DisruptionTarget condition.
	EventOnly bool

	at time.Time
}

// Evict begins to evict a pod.
func (k *Kubelet) Evict(ctx context.Context, namespace, pod string, eviction Eviction) error {
	w, err := k.worker(namespace, pod)
	if err != nil {
		return err
	}
	eviction.Message = cmp.Or(eviction.Message, "The node was low on resource: memory.")
	eviction.at = time.Now()
	if err := w.warn(ctx, reasonEvicted, eviction.Message); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	w.inbox.eviction = &eviction
	w.wakeUp()
	return nil
}

// Finish ends a running container that has no process, now and as exit says. An
// empty container name means all such containers in the pod.
func (k *Kubelet) Finish(namespace, pod, container string, exit Exit) error {
	w, err := k.worker(namespace, pod)
	if err != nil {
		return err
	}
	finished := false
	for _, c := range w.containers {
		if run := c.latest.Load(); run != nil && run.scripted && (container == "" || container == c.spec.Name) {
			finished = run.finish(exit) || finished
		}
	}
	if !finished {
		return fmt.Errorf("pod %s has no running container %q without a process", w.name, container)
	}
	return nil
}

func (k *Kubelet) worker(namespace, pod string) (*worker, error) {
	name := types.NamespacedName{Namespace: namespace, Name: pod}
	k.mu.Lock()
	defer k.mu.Unlock()
	if w := k.workers[name]; w != nil {
		return w, nil
	}
	return nil, fmt.Errorf("pod %s is not on a simulated node", name)
}
