package kubelet

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// apiRetry is the wait after a failed call to the API server.
const apiRetry = 250 * time.Millisecond

// An inbox holds what others have to tell a worker.
type inbox struct {
	pod       *corev1.Pod // the latest from the watch
	edited    bool        // in more than its status, since the worker last looked
	gone      bool        // from the API
	arrived   time.Time   // zero until admission has been decided
	orphaned  bool        // it ran on an earlier node of this name, and may not run again
	rejection *failure
	eviction  *Eviction

	// Copied in as the worker looks.
	frozen bool
	timing Timing
	puller Puller
}

// A worker is the goroutine that takes one pod from admission to removal.
type worker struct {
	kubelet    *Kubelet
	node       *node
	name       types.NamespacedName
	uid        types.UID
	ip         string
	containers []*container // init containers first
	wake       chan struct{}

	// Guarded by Kubelet.mu.
	inbox inbox
	room  Amounts

	// The rest belongs to the goroutine.
	in        inbox       // as of this pass
	pod       *corev1.Pod // the newest known, from the watch or from a write
	nextPass  time.Time   // zero if only news can change anything
	stopWaits []func()    // ends this pass's waits for ConfigMaps
	announced bool        // the admitted status has been sent
	mounted   bool
	mountErr  string // the last one sent as an event
	networked bool   // far enough along to show its address
	hasDir    bool
	killAt    time.Time // set once the pod is being stopped
	failure   *failure
	ended     bool // it is being stopped, and nothing runs
	deleted   bool // the final delete has been sent
}

func newWorker(k *Kubelet, n *node, pod *corev1.Pod) *worker {
	return &worker{
		kubelet: k, node: n, name: nameOf(pod), uid: pod.UID, ip: nextPodIP(),
		containers: containersOf(pod), wake: make(chan struct{}, 1), inbox: inbox{pod: pod}, pod: pod,
	}
}

func (w *worker) wakeUp() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// update notes a new version of the pod. Like a real kubelet, the worker does
// not stir for a change of status alone. It needs k.mu.
func (w *worker) update(pod *corev1.Pod) {
	old := w.inbox.pod
	if !newer(pod, old) {
		return
	}
	w.inbox.pod = pod
	if pod.Generation != old.Generation || !pod.DeletionTimestamp.Equal(old.DeletionTimestamp) ||
		!maps.Equal(pod.Annotations, old.Annotations) || !maps.Equal(pod.Labels, old.Labels) {
		w.inbox.edited = true
		w.wakeUp()
	}
}

func newer(pod, than *corev1.Pod) bool {
	order, err := resourceversion.CompareResourceVersion(pod.ResourceVersion, than.ResourceVersion)
	return err != nil || order > 0
}

func (w *worker) run() {
	defer w.tearDown()
	var alarm <-chan time.Time
	for {
		select {
		case <-w.node.ctx.Done():
			return
		case <-w.wake:
		case <-alarm:
		}
		if done := w.pass(); done {
			return
		}
		if alarm = nil; !w.nextPass.IsZero() {
			alarm = time.After(time.Until(w.nextPass))
		}
	}
}

// passAt asks for another pass no later than t.
func (w *worker) passAt(t time.Time) {
	if w.nextPass.IsZero() || t.Before(w.nextPass) {
		w.nextPass = t
	}
}

// reached reports whether t has come, and otherwise asks for a pass then.
func (w *worker) reached(t time.Time) bool {
	if time.Now().Before(t) {
		w.passAt(t)
		return false
	}
	return true
}

// pass moves the pod on as far as it can go now, and reports whether the worker
// has nothing left to do, ever.
func (w *worker) pass() (done bool) {
	w.node.acting.RLock()
	defer w.node.acting.RUnlock()
	w.readInbox()
	if w.in.frozen || w.in.arrived.IsZero() || w.node.ctx.Err() != nil {
		return false
	}
	for _, c := range w.containers {
		c.observe(w.in.timing)
	}
	w.noteReasonsToStop()
	if !w.stopping() && !w.announced {
		w.announced = true
		w.report()
		w.noteReasonsToStop() // the write may have brought news
	}
	if !w.stopping() {
		w.startContainers()
	}
	if w.stopping() {
		w.stopContainers()
	}
	if w.in.gone {
		return w.ended
	}
	if w.report() && w.ended && w.pod.DeletionTimestamp != nil {
		w.finishDeletion()
	}
	return false
}

func (w *worker) readInbox() {
	w.endWaits()
	w.nextPass = time.Time{}
	k := w.kubelet
	k.mu.Lock()
	defer k.mu.Unlock()
	w.in = w.inbox
	w.in.frozen, w.in.timing, w.in.puller = w.node.frozen, k.timing, k.puller
	if !w.in.frozen {
		w.inbox.edited = false
	}
	if newer(w.in.pod, w.pod) {
		w.pod = w.in.pod
	}
}

func (w *worker) endWaits() {
	for _, stop := range w.stopWaits {
		stop()
	}
	w.stopWaits = nil
}

func (w *worker) finishDeletion() {
	if w.deleted {
		return
	}
	pods := w.kubelet.client.CoreV1().Pods(w.name.Namespace)
	// With no grace period the API server has most likely removed it, and a real kubelet looks first.
	if grace := w.pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 {
		if _, err := pods.Get(w.node.ctx, w.name.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			w.deleted = true
			return
		}
	}
	err := pods.Delete(w.node.ctx, w.name.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &w.uid},
	})
	// A conflict means that another pod has the name now.
	w.deleted = apierrors.IsConflict(err) || w.succeeded("delete", unlessNotFound(err))
}

// succeeded reports whether err is nil, and otherwise arranges another try.
func (w *worker) succeeded(action string, err error) bool {
	if err != nil && w.node.ctx.Err() == nil {
		w.kubelet.config.Logger.Warn("simulated kubelet will try again", "action", action, "pod", w.name.String(), "error", err)
		w.passAt(time.Now().Add(apiRetry))
	}
	return err == nil
}

// warn records a warning event about the pod. Any goroutine may call it.
func (w *worker) warn(ctx context.Context, reason, message string) error {
	now := metav1.Now()
	_, err := w.kubelet.client.CoreV1().Events(w.name.Namespace).Create(ctx, &corev1.Event{
		GenerateName:   w.name.Name + "-",
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: w.name.Namespace, Name: w.name.Name, UID: w.uid},
		Type:           corev1.EventTypeWarning, Reason: reason, Message: message,
		Source:         corev1.EventSource{Component: "kubelet", Host: w.node.name},
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{})
	return err
}

// tryToWarn is for events that may be lost, as a real kubelet's may.
func (w *worker) tryToWarn(reason, message string) { _ = w.warn(w.node.ctx, reason, message) }

func (w *worker) dir() string { return filepath.Join(w.kubelet.dir, string(w.uid)) }

func (w *worker) tearDown() {
	w.endWaits()
	for _, c := range w.containers {
		if run := c.latest.Load(); run != nil {
			run.kill()
			<-run.done
		}
	}
	w.releaseRoom()
	if w.hasDir {
		_ = os.RemoveAll(w.dir()) // Stop removes whatever is left
	}
}

func (w *worker) releaseRoom() {
	w.kubelet.mu.Lock()
	defer w.kubelet.mu.Unlock()
	w.vacate()
}
