package kubelet

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// Freeze stops a node's kubelet, but not its containers: until [Kubelet.Thaw],
// nothing there is admitted, started, stopped or reported. The node still looks
// ready, as a real one does for most of a minute.
func (k *Kubelet) Freeze(name string) error {
	n, err := k.node(name)
	if err != nil {
		return err
	}
	n.acting.Lock()
	defer n.acting.Unlock()
	k.mu.Lock()
	defer k.mu.Unlock()
	n.frozen = true
	return nil
}

// FreezeNotReady is [Kubelet.Freeze], followed by what the node controller does
// about a silent node: its Ready condition becomes Unknown, it is tainted as
// unreachable, and its pods become unready. Pods are deleted when their
// toleration of the taint runs out, by default after five minutes.
func (k *Kubelet) FreezeNotReady(ctx context.Context, name string) error {
	if err := k.Freeze(name); err != nil {
		return err
	}
	if err := k.setReady(ctx, name, false); err != nil {
		return err
	}
	pods, err := k.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Running,spec.nodeName=" + name})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		_, podErr := k.writeStatus(ctx, &pod, func(pod *corev1.Pod) {
			setCondition(&pod.Status, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()})
		})
		err = errors.Join(err, unlessNotFound(podErr))
	}
	return err
}

// Thaw undoes either kind of freeze. The kubelet catches up on what it missed.
func (k *Kubelet) Thaw(ctx context.Context, name string) error {
	n, err := k.node(name)
	if err != nil {
		return err
	}
	if err := k.setReady(ctx, name, true); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	n.frozen = false
	for _, w := range n.unseen {
		k.admit(w)
	}
	n.unseen = nil
	for w := range n.workers {
		w.wakeUp()
	}
	return nil
}

func (k *Kubelet) setReady(ctx context.Context, name string, ready bool) error {
	nodes := k.client.CoreV1().Nodes()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		want := readyCondition(ready)
		if !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == want.Type && c.Status == want.Status }) {
			node.Status.Conditions = append(slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == want.Type }), want)
			if node, err = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{}); err != nil {
				return err
			}
		}
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnreachable })
		if !ready {
			for _, effect := range []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute} {
				node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: effect, TimeAdded: &want.LastTransitionTime})
			}
		}
		_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
}
