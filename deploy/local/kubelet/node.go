package kubelet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
)

const hostIP = "127.0.0.1"

// A Node describes a simulated machine. The zero value is usable.
type Node struct {
	// Name defaults to node-1, node-2 and so on.
	Name        string
	Labels      map[string]string
	Annotations map[string]string
	Taints      []corev1.Taint
	// CPU and Memory are what pods may request: by default "4" and "16Gi".
	CPU, Memory string
	// Resources adds others, such as "nvidia.com/gpu", or replaces the default
	// "pods" (110) and "ephemeral-storage" (100Gi).
	Resources map[corev1.ResourceName]string
}

// Object returns the node as it registers itself.
func (n Node) Object() (*corev1.Node, error) {
	written := map[corev1.ResourceName]string{
		corev1.ResourceCPU:              cmp.Or(n.CPU, "4"),
		corev1.ResourceMemory:           cmp.Or(n.Memory, "16Gi"),
		corev1.ResourcePods:             "110",
		corev1.ResourceEphemeralStorage: "100Gi",
	}
	maps.Copy(written, n.Resources)
	allocatable := corev1.ResourceList{}
	for name, amount := range written {
		quantity, err := resource.ParseQuantity(amount)
		if err != nil {
			return nil, fmt.Errorf("node's %s %q: %w", name, amount, err)
		}
		allocatable[name] = quantity
	}
	labels := map[string]string{corev1.LabelHostname: n.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: runtime.GOARCH}
	maps.Copy(labels, n.Labels)
	return &corev1.Node{
		Name: n.Name, Labels: labels, Annotations: maps.Clone(n.Annotations),
		Spec: corev1.NodeSpec{Taints: slices.Clone(n.Taints)},
		Status: corev1.NodeStatus{
			Capacity:    allocatable,
			Allocatable: allocatable,
			Conditions:  []corev1.NodeCondition{readyCondition(true)},
			Addresses:   []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: hostIP}},
			NodeInfo:    corev1.NodeSystemInfo{OperatingSystem: "linux", Architecture: runtime.GOARCH, OSImage: "simulated"},
		},
	}, nil
}

func readyCondition(ready bool) corev1.NodeCondition {
	now := metav1.Now()
	condition := corev1.NodeCondition{Type: corev1.NodeReady, LastHeartbeatTime: now, LastTransitionTime: now}
	if ready {
		condition.Status, condition.Reason, condition.Message = corev1.ConditionTrue, "KubeletReady", "kubelet is posting ready status"
	} else {
		condition.Status, condition.Reason, condition.Message = corev1.ConditionUnknown, "NodeStatusUnknown", "Kubelet stopped posting node status."
	}
	return condition
}

type node struct {
	name     string
	capacity Amounts
	ctx      context.Context // ends when the machine does
	powerOff context.CancelFunc
	running  sync.WaitGroup // its workers
	// acting is held shared by each worker while it acts, so that a freeze can
	// wait for them. It is taken before Kubelet.mu.
	acting sync.RWMutex

	// Guarded by Kubelet.mu.
	workers map[*worker]struct{} // all that are running, even if their pods have left the API
	used    Amounts
	frozen  bool
	unseen  []*worker // bound while frozen, in order
}

// AddNode registers a node that is ready at once, and returns its name.
func (k *Kubelet) AddNode(ctx context.Context, spec Node) (string, error) {
	if spec.Name == "" {
		spec.Name = k.nextNodeName()
	}
	object, err := spec.Object()
	if err != nil {
		return "", err
	}
	object.Status.DaemonEndpoints.KubeletEndpoint.Port = k.logs.port
	if err := k.powerOn(object); err != nil {
		return "", err
	}
	if _, err := k.client.CoreV1().Nodes().Create(ctx, object, metav1.CreateOptions{}); err != nil {
		_ = k.powerOff(spec.Name) // fails only if it has been removed meanwhile
		return "", fmt.Errorf("add node %s: %w", spec.Name, err)
	}
	return spec.Name, nil
}

func (k *Kubelet) nextNodeName() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	for {
		k.nodesNamed++
		if name := fmt.Sprintf("node-%d", k.nodesNamed); k.nodes[name] == nil {
			return name
		}
	}
}

func (k *Kubelet) powerOn(object *corev1.Node) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.nodes[object.Name] != nil {
		return fmt.Errorf("node %s already exists", object.Name)
	}
	n := &node{name: object.Name, capacity: AmountsOf(object.Status.Allocatable), workers: map[*worker]struct{}{}, used: Amounts{}}
	// Workers report their own errors; client-go would add one for each call cut short.
	n.ctx, n.powerOff = context.WithCancel(klog.NewContext(k.ctx, klog.Logger{}))
	k.nodes[n.name] = n
	for _, item := range k.pods.GetStore().List() {
		if pod := item.(*corev1.Pod); pod.Spec.NodeName == n.name {
			k.deliver(pod)
		}
	}
	return nil
}

// RemoveNode kills a node's containers and deletes its Node, as when a cloud
// takes a machine back. Its pods' statuses stay as they were until the pod
// garbage collector removes them, about a minute later. If a node of the same
// name comes back first, those that had started fail unless they always restart.
func (k *Kubelet) RemoveNode(ctx context.Context, name string) error {
	if err := k.powerOff(name); err != nil {
		return err
	}
	return unlessNotFound(k.client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}))
}

func (k *Kubelet) powerOff(name string) error {
	n, err := k.node(name)
	if err != nil {
		return err
	}
	k.mu.Lock()
	n.powerOff()
	delete(k.nodes, name)
	maps.DeleteFunc(k.workers, func(_ types.NamespacedName, w *worker) bool { return w.node == n })
	k.mu.Unlock()
	n.running.Wait()
	return nil
}

// Nodes returns the names of the nodes, sorted.
func (k *Kubelet) Nodes() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Sorted(maps.Keys(k.nodes))
}

func (k *Kubelet) node(name string) (*node, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if n := k.nodes[name]; n != nil {
		return n, nil
	}
	return nil, fmt.Errorf("no simulated node is named %q", name)
}

func unlessNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
