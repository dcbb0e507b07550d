package autoscaler

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"

	"github.com/towline/towline/deploy/local/kubelet"
)

const (
	removalTaint = "ToBeDeletedByClusterAutoscaler"
	// taintDelay lets bindings that were under way land before a node is drained.
	taintDelay = time.Second
)

// A machine is a node of the pool, from its request to its removal.
type machine struct {
	*Lifetime
	spec          kubelet.Node
	due           time.Time
	seen          bool      // in the informer's cache
	unneededSince time.Time // zero while needed
	taintedAt     time.Time // zero unless it is being removed
}

func (a *Autoscaler) newNode() kubelet.Node {
	node := a.config.Node
	node.Name += "-" + strings.ToLower(rand.Text()[:6])
	return node
}

func (a *Autoscaler) request(n int, now time.Time, delay time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for range n {
		spec := a.newNode()
		m := &machine{Lifetime: &Lifetime{Node: spec.Name, Requested: now}, spec: spec, due: now.Add(delay)}
		a.machines, a.history = append(a.machines, m), append(a.history, m.Lifetime)
	}
}

func (a *Autoscaler) addArrivals(ctx context.Context, now time.Time) error {
	for _, m := range a.machines {
		if !m.Ready.IsZero() || now.Before(m.due) {
			continue
		}
		if _, err := a.kubelet.AddNode(ctx, m.spec); err != nil {
			return err
		}
		a.mu.Lock()
		m.Ready = time.Now()
		a.mu.Unlock()
	}
	return nil
}

// snapshot first writes off machines that someone else has removed.
func (a *Autoscaler) snapshot(ctx context.Context) (s snapshot, err error) {
	s = snapshot{template: a.template, pool: sets.New[string](), leaving: sets.New[string]()}
	if s.nodes, err = a.nodes.List(labels.Everything()); err != nil {
		return s, err
	}
	registered, powered := sets.New[string](), sets.New(a.kubelet.Nodes()...)
	for _, node := range s.nodes {
		registered.Insert(node.Name)
	}
	for _, m := range slices.Clone(a.machines) {
		m.seen = m.seen || registered.Has(m.Node)
		switch {
		case !m.Ready.IsZero() && !powered.Has(m.Node):
			a.writeOff(m)
			continue
		case m.seen && !registered.Has(m.Node):
			if err := a.remove(ctx, m); err != nil {
				return s, err
			}
			continue
		case !m.seen:
			s.starting = append(s.starting, m.Node)
		case !m.taintedAt.IsZero():
			s.leaving.Insert(m.Node)
		}
		s.pool.Insert(m.Node)
	}
	s.pods, err = a.pods.List(labels.Everything())
	return s, err
}

// retire takes a machine one step towards its removal, or back from it.
func (a *Autoscaler) retire(ctx context.Context, m *machine, unneeded bool, now time.Time) error {
	switch {
	case !m.taintedAt.IsZero():
		if now.Sub(m.taintedAt) >= taintDelay {
			return a.drain(ctx, m)
		}
	case !unneeded:
		m.unneededSince = time.Time{}
	case m.unneededSince.IsZero():
		m.unneededSince = now
	case now.Sub(m.unneededSince) >= a.config.IdleDelay:
		return a.setTainted(ctx, m, true)
	}
	return nil
}

// drain asks the API server, not the cache, because a mistake kills a pod.
func (a *Autoscaler) drain(ctx context.Context, m *machine) error {
	list, err := a.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + m.Node})
	if err != nil {
		return err
	}
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return !counts(&pod) || isDaemon(&pod) })
	if len(pods) == 0 {
		return a.remove(ctx, m)
	}
	if slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !evictable(&pod) }) {
		return a.setTainted(ctx, m, false)
	}
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		err := a.client.CoreV1().Pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{Name: pod.Name})
		if err != nil && !apierrors.IsNotFound(err) {
			return errors.Join(err, a.setTainted(ctx, m, false))
		}
	}
	return nil
}

func (a *Autoscaler) setTainted(ctx context.Context, m *machine, tainted bool) error {
	nodes := a.client.CoreV1().Nodes()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := nodes.Get(ctx, m.Node, metav1.GetOptions{})
		if err != nil {
			return err
		}
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == removalTaint })
		if tainted {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: removalTaint, Effect: corev1.TaintEffectNoSchedule})
		}
		_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return err
	}
	m.unneededSince, m.taintedAt = time.Time{}, time.Time{}
	if tainted {
		m.taintedAt = time.Now()
	}
	return nil
}

func (a *Autoscaler) remove(ctx context.Context, m *machine) error {
	defer a.writeOff(m) // it is powered off even if its Node cannot be deleted
	return a.kubelet.RemoveNode(ctx, m.Node)
}

func (a *Autoscaler) writeOff(m *machine) {
	a.machines = slices.DeleteFunc(a.machines, func(other *machine) bool { return other == m })
	a.mu.Lock()
	defer a.mu.Unlock()
	m.Removed = time.Now()
}
