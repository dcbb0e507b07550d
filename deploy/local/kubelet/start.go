package kubelet

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const reasonStartError = "StartError"

// startContainers starts what can start: init containers one at a time, then
// the rest. Once the pod's work is over, it begins to stop the sidecars.
func (w *worker) startContainers() {
	if !w.mountVolumes() {
		return
	}
	over := true
	for _, c := range w.containers {
		if !c.running && !c.finished() && w.reached(c.restartAt) {
			w.tryToStart(c)
		}
		if c.blocks() {
			over = c.finished() // then it has failed for good
			break
		}
		over = over && (c.init || c.finished())
	}
	if over {
		w.stopWithin(w.gracePeriod())
	}
}

// tryToStart goes in a real kubelet's order: image, environment, start.
func (w *worker) tryToStart(c *container) {
	if w.in.edited {
		c.retryAt = time.Time{}
	}
	if !w.reached(c.retryAt) || !w.pullImage(c) {
		return
	}
	// While the pod is being set up, the cache is enough, because a ConfigMap that
	// reaches it later wakes the worker. An error is shown only on the API server's word.
	setUpAt := w.in.arrived.Add(w.in.timing.Setup)
	settingUp := time.Now().Before(setUpAt) && c.waiting.Reason == ""
	env, err := w.environment(c.spec, objects{w, settingUp})
	switch {
	case err == nil:
		w.start(c, env)
	case errors.As(err, new(apiError)):
		w.succeeded("read a container's environment", err)
	case settingUp:
		w.passAt(setUpAt)
		if missing, ok := errors.AsType[missingError](err); ok && missing.kind == kindConfigMap {
			w.stopWaits = append(w.stopWaits, w.kubelet.await(w, types.NamespacedName{Namespace: w.name.Namespace, Name: missing.name}))
		}
	default:
		if w.hold(c, "CreateContainerConfigError", err.Error()) {
			w.tryToWarn("Failed", "Error: "+err.Error())
		}
		c.retryAt = time.Now().Add(w.in.timing.Retry)
		w.passAt(c.retryAt)
		if c.spec.ImagePullPolicy == corev1.PullAlways {
			c.image.present = false
		}
	}
}

// hold shows why a container cannot start, and reports whether that is news.
func (w *worker) hold(c *container, reason, message string) bool {
	before := c.waiting
	w.networked, c.waiting = true, corev1.ContainerStateWaiting{Reason: reason, Message: message}
	return c.waiting != before
}

func (w *worker) start(c *container, env map[string]string) {
	run := newInstance(w, c)
	w.networked = true
	c.running, c.waiting = true, corev1.ContainerStateWaiting{}
	c.starts++
	err := w.launch(c, run, env)
	// In this order, whoever sees the run in the record can finish it.
	c.previous.Store(c.latest.Swap(run))
	w.kubelet.record.started(c, env, run.startedAt)
	close(run.recorded)
	if err != nil {
		run.finish(Exit{Code: 128, Reason: reasonStartError, Message: err.Error()})
		w.tryToWarn("Failed", "Error: "+err.Error())
	}
}

func (w *worker) launch(c *container, run *instance, env map[string]string) error {
	script, scripted, err := scriptFrom(env, w.pod.Annotations)
	switch {
	case err != nil:
		return err
	case scripted:
		run.follow(script)
	case w.kubelet.config.NoProcesses || len(c.spec.Command)+len(c.spec.Args) == 0:
		run.follow(Script{Duration: Forever, Log: "This node is simulated and ignores images. With no command to run, the container waits until it is stopped.\n"})
	default:
		return w.startProcess(c, run, env)
	}
	return nil
}

// mountVolumes reports whether every ConfigMap and Secret that a volume needs exists.
func (w *worker) mountVolumes() bool {
	if w.mounted {
		return true
	}
	for _, volume := range w.pod.Spec.Volumes {
		err := objects{worker: w}.checkVolume(volume.VolumeSource)
		if err == nil {
			continue
		}
		if message := fmt.Sprintf("MountVolume.SetUp failed for volume %q : %v", volume.Name, err); message != w.mountErr {
			if w.warn(w.node.ctx, "FailedMount", message) == nil {
				w.mountErr = message
			}
		}
		w.passAt(time.Now().Add(w.in.timing.Setup))
		return false
	}
	w.mounted = true
	return true
}
