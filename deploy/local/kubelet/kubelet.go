// Package kubelet simulates the nodes of a real control plane. It admits pods,
// holds them for a missing image, volume or ConfigMap, runs and stops their
// containers, and reports all that as a real kubelet does.
//
// Images are ignored and nothing is isolated: whoever can create a pod can run
// any command as this process's user. A container runs in one of two ways:
//
//   - With a [Script], it has no process and waits out a duration.
//   - Otherwise its command and args run as a local process, in a scratch folder
//     that its pod shares. With neither, it waits until it is stopped.
//
// A process cannot have its own /dev/termination-log, so that path is replaced
// in its command, args and environment by a file of its own, which
// $TERMINATION_MESSAGE_PATH also names.
//
// Volumes are checked but not mounted. Probes, lifecycle hooks, resource limits,
// exec and log timestamps are not simulated.
package kubelet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/towline/towline/deploy/local/child"
	"github.com/towline/towline/deploy/local/kube"
)

// Config holds a kubelet's options. The zero value is usable.
type Config struct {
	// NoProcesses makes containers without a [Script] wait until they are
	// stopped, instead of running their commands.
	NoProcesses bool
	// NoRecord keeps no [Kubelet.Record], which otherwise grows with every pod.
	NoRecord bool
	// Logger hears of failed API calls; nil means slog's default.
	Logger *slog.Logger
}

// Timing holds the kubelet's delays. Zero fields take a real kubelet's values.
type Timing struct {
	// Setup (500 ms) is how long a pod shows as being created before a missing
	// ConfigMap or Secret shows as an error. A ConfigMap that comes within that
	// time starts the pod at once. A missing volume is looked for this often.
	Setup time.Duration
	// Retry (10 s) is how often a pod that shows such an error tries again if it
	// is not updated. It is also the first back-off for pulls and restarts.
	Retry time.Duration
}

func (t Timing) withDefaults() Timing {
	return Timing{Setup: cmp.Or(t.Setup, 500*time.Millisecond), Retry: cmp.Or(t.Retry, 10*time.Second)}
}

// backOff returns the wait after so many failures in a row, from one.
func (t Timing) backOff(failures int) time.Duration { return t.Retry << min(failures-1, 5) }

// A Kubelet plays the kubelet of every node added through it, and leaves other
// nodes alone. It is safe for concurrent use.
type Kubelet struct {
	config     Config
	client     kubernetes.Interface
	pods       cache.SharedIndexInformer // bound pods
	configMaps cache.SharedIndexInformer
	logs       *logServer
	record     record
	dir        string
	removeDir  func()

	ctx     context.Context // ends at Stop
	cancel  context.CancelFunc
	running sync.WaitGroup // informers and pod workers

	// mu guards what follows, each node's accounts and each worker's inbox. It
	// is never held across an API call.
	mu         sync.Mutex
	nodes      map[string]*node
	nodesNamed int
	workers    map[types.NamespacedName]*worker   // of pods that exist, on nodes that do
	awaiting   map[types.NamespacedName][]*worker // by the ConfigMap that would start them
	timing     Timing
	puller     Puller
	rejections int
}

// Start starts a kubelet with no nodes. ctx bounds only the start.
func Start(ctx context.Context, cluster *kube.Cluster, config Config) (*Kubelet, error) {
	access := cluster.FastConfig()
	access.UserAgent = "kubelet"
	client, err := kubernetes.NewForConfig(access)
	if err != nil {
		return nil, err
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	k := &Kubelet{
		config: config,
		client: client,
		pods: coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0, nil,
			func(options *metav1.ListOptions) { options.FieldSelector = "spec.nodeName!=" }),
		configMaps: coreinformers.NewConfigMapInformer(client, metav1.NamespaceAll, 0, nil),
		nodes:      map[string]*node{},
		workers:    map[types.NamespacedName]*worker{},
		awaiting:   map[types.NamespacedName][]*worker{},
		timing:     Timing{}.withDefaults(),
	}
	if k.dir, k.removeDir, err = child.TempDir("", "towline-pods-"); err != nil {
		return nil, err
	}
	if k.logs, err = serveLogs(k, cluster.KubeletTLS()); err != nil {
		k.removeDir()
		return nil, err
	}
	k.ctx, k.cancel = context.WithCancel(context.Background())
	if err := k.watch(ctx); err != nil {
		k.Stop()
		return nil, fmt.Errorf("start the simulated kubelet: %w", err)
	}
	return k, nil
}

// Stop kills every container, as if the machines had lost power. Nodes and pods
// stay in the API as they were.
func (k *Kubelet) Stop() {
	k.mu.Lock()
	k.cancel() // under the lock, so that no worker starts after it
	k.mu.Unlock()
	k.logs.close()
	k.running.Wait()
	k.removeDir()
}

func (k *Kubelet) watch(ctx context.Context) error {
	_, podsErr := k.pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { k.podSeen(object.(*corev1.Pod)) },
		UpdateFunc: func(_, object any) { k.podSeen(object.(*corev1.Pod)) },
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			k.podGone(object.(*corev1.Pod))
		},
	})
	_, configMapsErr := k.configMaps.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { k.configMapAdded(object.(*corev1.ConfigMap)) },
	})
	if err := errors.Join(podsErr, configMapsErr, k.pods.SetTransform(dropManagedFields)); err != nil {
		return err
	}
	k.running.Go(func() { k.pods.RunWithContext(k.ctx) })
	k.running.Go(func() { k.configMaps.RunWithContext(k.ctx) })
	if !cache.WaitFor(ctx, "", k.pods.HasSyncedChecker(), k.configMaps.HasSyncedChecker()) {
		return ctx.Err()
	}
	return nil
}

// dropManagedFields trims what is kept and sent back. The API server keeps its
// own copy when an update has none.
func dropManagedFields(object any) (any, error) {
	if pod, ok := object.(*corev1.Pod); ok {
		pod.ManagedFields = nil
	}
	return object, nil
}

func nameOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func (k *Kubelet) podSeen(pod *corev1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.deliver(pod)
}

// deliver hands a pod to its worker, starting one if need be. It needs k.mu.
func (k *Kubelet) deliver(pod *corev1.Pod) {
	if w := k.workers[nameOf(pod)]; w != nil {
		if w.uid == pod.UID {
			w.update(pod)
			return
		}
		k.dismiss(w) // the name was reused while the watch was down
	}
	node := k.nodes[pod.Spec.NodeName]
	if node == nil || node.ctx.Err() != nil {
		return
	}
	w := newWorker(k, node, pod)
	k.workers[w.name] = w
	node.workers[w] = struct{}{}
	node.running.Add(1)
	k.running.Go(func() {
		defer node.running.Done()
		w.run()
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(node.workers, w)
	})
	if node.frozen {
		node.unseen = append(node.unseen, w)
	} else {
		k.admit(w)
	}
}

func (k *Kubelet) podGone(pod *corev1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if w := k.workers[nameOf(pod)]; w != nil && w.uid == pod.UID {
		w.update(pod)
		k.dismiss(w)
	}
}

// dismiss tells a worker that its pod has left the API. As on a real node, the
// room is free at once, though containers may still be stopping. It needs k.mu.
func (k *Kubelet) dismiss(w *worker) {
	delete(k.workers, w.name)
	w.vacate()
	w.inbox.gone = true
	w.wakeUp()
}

func (k *Kubelet) configMapAdded(configMap *corev1.ConfigMap) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, w := range k.awaiting[nameOf(configMap)] {
		w.wakeUp()
	}
}

// await wakes w when the ConfigMap appears, until stop is called.
func (k *Kubelet) await(w *worker, configMap types.NamespacedName) (stop func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.awaiting[configMap] = append(k.awaiting[configMap], w)
	if _, arrived, _ := k.configMaps.GetStore().GetByKey(configMap.String()); arrived {
		w.wakeUp()
	}
	return func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.awaiting[configMap] = slices.DeleteFunc(k.awaiting[configMap], func(other *worker) bool { return other == w })
		if len(k.awaiting[configMap]) == 0 {
			delete(k.awaiting, configMap)
		}
	}
}
