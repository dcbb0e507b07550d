package kubelet

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// report sends the pod's status if it has changed, and says whether the API
// server is up to date.
func (w *worker) report() bool {
	pod, err := w.kubelet.writeStatus(w.node.ctx, w.pod, w.describe)
	if err == nil {
		w.pod = pod
	}
	return !apierrors.IsNotFound(err) && w.succeeded("write status", err)
}

// writeStatus applies change to the newest version of a pod, so that what others
// have put in its status stays, and returns the result.
func (k *Kubelet) writeStatus(ctx context.Context, pod *corev1.Pod, change func(*corev1.Pod)) (*corev1.Pod, error) {
	pods := k.client.CoreV1().Pods(pod.Namespace)
	for {
		next := *pod
		next.Status = *pod.Status.DeepCopy()
		change(&next)
		if equality.Semantic.DeepEqual(&next.Status, &pod.Status) {
			return pod, nil
		}
		written, err := pods.UpdateStatus(ctx, &next, metav1.UpdateOptions{})
		if err == nil {
			written.ManagedFields = nil
		}
		if !apierrors.IsConflict(err) {
			return written, err
		}
		if pod, err = pods.Get(ctx, next.Name, metav1.GetOptions{}); err != nil {
			return nil, err
		}
		if pod.UID != next.UID {
			return nil, apierrors.NewNotFound(corev1.Resource("pods"), next.Name)
		}
	}
}

// stamp drops what the API cannot store, so that an unchanged status compares equal.
func stamp(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

// describe fills in the kubelet's part of pod's status.
func (w *worker) describe(pod *corev1.Pod) {
	if hasEnded(pod) {
		return // nothing may follow a final phase
	}
	status := &pod.Status
	if w.in.orphaned {
		describeOrphan(status)
		return
	}
	status.StartTime = new(stamp(w.in.arrived))
	status.Phase = w.phase()
	if w.ended && w.failure != nil {
		status.Reason, status.Message = w.failure.reason, w.failure.message
	}
	if w.in.rejection != nil {
		return
	}
	status.HostIP, status.HostIPs = hostIP, []corev1.HostIP{{IP: hostIP}}
	if w.networked {
		status.PodIP, status.PodIPs = w.ip, []corev1.PodIP{{IP: w.ip}}
	}
	w.describeContainers(status)
	w.describeConditions(status)
}

func (w *worker) phase() corev1.PodPhase {
	succeeded, started := w.failure == nil, true
	for _, c := range w.containers {
		if !c.init {
			succeeded, started = succeeded && c.succeeded(), started && c.starts > 0
		}
	}
	switch {
	case w.ended && succeeded:
		return corev1.PodSucceeded
	case w.ended:
		return corev1.PodFailed
	case started:
		return corev1.PodRunning
	default:
		return corev1.PodPending
	}
}

func (w *worker) describeContainers(status *corev1.PodStatus) {
	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	reached := true // no init container before this one is in its way
	for _, c := range w.containers {
		if s := w.containerStatus(c, reached); c.init {
			status.InitContainerStatuses = append(status.InitContainerStatuses, s)
		} else {
			status.ContainerStatuses = append(status.ContainerStatuses, s)
		}
		reached = reached && !c.blocks()
	}
}

func (w *worker) containerStatus(c *container, reached bool) corev1.ContainerStatus {
	status := corev1.ContainerStatus{Name: c.spec.Name, Image: c.spec.Image, Started: new(c.running)}
	run := c.latest.Load()
	if run != nil {
		status.ContainerID, status.ImageID, status.RestartCount = run.id, c.spec.Image, int32(c.starts-1)
	}
	if previous := c.previous.Load(); previous != nil {
		status.LastTerminationState = terminated(previous)
	}
	switch {
	case c.running:
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: stamp(run.startedAt)}
		status.Ready = !c.init || c.sidecar
	case c.finished() || c.exited() && (w.stopping() || c.waiting.Reason == ""):
		status.State = terminated(run)
		status.Ready = c.init && !c.sidecar && c.succeeded()
	case w.ended && reached:
		// A real kubelet says this even of a container that it never created.
		status.State = vanished()
	case c.waiting.Reason != "":
		status.State.Waiting = new(c.waiting)
		if run != nil {
			status.LastTerminationState = terminated(run)
		}
	case w.containers[0].init:
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "PodInitializing"}
	default:
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	}
	return status
}

// describeOrphan fails a pod whose containers went with an earlier machine.
func describeOrphan(status *corev1.PodStatus) {
	status.Phase = corev1.PodFailed
	for _, containers := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i := range containers {
			if c := &containers[i]; c.State.Running != nil {
				c.State, c.Ready, c.Started = vanished(), false, new(false)
			}
		}
	}
	for _, kind := range []corev1.PodConditionType{corev1.PodReady, corev1.ContainersReady} {
		setCondition(status, corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, Reason: "PodFailed", LastTransitionTime: stamp(time.Now())})
	}
}

func vanished() corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: killedCode, Reason: "ContainerStatusUnknown", Message: "The container could not be located when the pod was terminated",
	}}
}

func terminated(run *instance) corev1.ContainerState {
	startedAt := run.startedAt
	if run.exit.Reason == reasonStartError {
		startedAt = time.Unix(0, 0) // as containerd gives it
	}
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: int32(run.exit.Code), Reason: run.exit.Reason, Message: run.exit.Message,
		StartedAt: stamp(startedAt), FinishedAt: stamp(run.stoppedAt), ContainerID: run.id,
	}}
}

func (w *worker) describeConditions(status *corev1.PodStatus) {
	var incomplete, unready []string
	for _, c := range w.containers {
		if c.blocks() {
			incomplete = append(incomplete, c.spec.Name)
		}
		if !c.running && (!c.init || c.sidecar) {
			unready = append(unready, c.spec.Name)
		}
	}
	notReady := failure{"ContainersNotReady", fmt.Sprintf("containers with unready status: %v", unready)}
	switch {
	case status.Phase == corev1.PodSucceeded:
		notReady = failure{reason: "PodCompleted"}
	case status.Phase == corev1.PodFailed && !w.onlyWaited():
		notReady = failure{reason: "PodFailed"}
	}
	set := func(kind corev1.PodConditionType, holds bool, otherwise failure) {
		condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: stamp(time.Now())}
		if !holds {
			condition.Status, condition.Reason, condition.Message = corev1.ConditionFalse, otherwise.reason, otherwise.message
		} else if kind == corev1.PodInitialized && status.Phase == corev1.PodSucceeded {
			condition.Reason = "PodCompleted"
		}
		setCondition(status, condition)
	}
	set(corev1.PodReadyToStartContainers, w.networked && !w.ended, failure{})
	set(corev1.PodInitialized, incomplete == nil, failure{"ContainersNotInitialized", fmt.Sprintf("containers with incomplete status: %v", incomplete)})
	set(corev1.PodReady, unready == nil, notReady)
	set(corev1.ContainersReady, unready == nil, notReady)
	set(corev1.PodScheduled, true, failure{})
	if status.Reason == reasonEvicted && w.in.eviction != nil {
		setCondition(status, corev1.PodCondition{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, LastTransitionTime: stamp(w.in.eviction.at),
			Reason: corev1.PodReasonTerminationByKubelet, Message: status.Message,
		})
	}
}

// onlyWaited reports whether a container was still to start, with nothing failed that it waited for.
// A real kubelet fails such a pod on deletion without rewriting its conditions.
func (w *worker) onlyWaited() bool {
	unstarted := func(c *container) bool { return c.starts == 0 }
	failedInit := func(c *container) bool { return c.init && !c.sidecar && c.exited() && !c.succeeded() }
	return w.failure == nil && slices.ContainsFunc(w.containers, unstarted) && !slices.ContainsFunc(w.containers, failedInit)
}

// setCondition keeps the old transition time if the condition's status is unchanged.
func setCondition(status *corev1.PodStatus, condition corev1.PodCondition) {
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == condition.Type })
	if i < 0 {
		status.Conditions = append(status.Conditions, condition)
		return
	}
	if status.Conditions[i].Status == condition.Status {
		condition.LastTransitionTime = status.Conditions[i].LastTransitionTime
	}
	status.Conditions[i] = condition
}
