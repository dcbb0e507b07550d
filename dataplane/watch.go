package dataplane

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"

	"github.com/towline/towline/dataplane/group"
	"github.com/towline/towline/dataplane/kube"
	"github.com/towline/towline/dataplane/room"
	"github.com/towline/towline/dataplane/warm"
)

// watch starts an informer for everything that the agent may read.
func (c *cycle) watch() error {
	var (
		pods         = kube.Source{Resource: "pods", Namespace: c.Namespace}
		barriers     = kube.Source{Resource: "configmaps", Namespace: c.Namespace, Labels: group.LabelAttempt}
		events       = kube.Source{Resource: "events", Namespace: c.Namespace, Fields: "type=Warning,involvedObject.kind=Pod"}
		quotas       = kube.Source{Resource: "resourcequotas", Namespace: c.Namespace}
		limits       = kube.Source{Resource: "limitranges", Namespace: c.Namespace}
		nodes        = kube.Source{Resource: "nodes"}
		tenants      = kube.Source{Resource: "pods", Fields: "status.phase!=Succeeded,status.phase!=Failed,metadata.namespace!=" + c.Namespace}
		placeholders = kube.Source{Resource: "pods", Namespace: c.PlaceholderNamespace, Labels: warm.LabelServes + "=" + c.Namespace}
	)
	for _, needed := range []kube.Source{pods, barriers} {
		if err := c.kube.Probe(c.ctx, needed); apierrors.IsForbidden(err) {
			return setupError{fmt.Errorf("the agent's account lacks a right that it needs (see `towline doctor`): %w", err)}
		} else if err != nil {
			return err
		}
	}
	informers := []cache.Controller{
		kube.Informer(c.kube, pods, trimPod, posting(c, c.podChanged)),
		kube.Informer(c.kube, barriers, trimBarrier, posting(c, c.barrierChanged)),
	}

	var failure error
	may := func(without string, sources ...kube.Source) bool {
		for _, source := range sources {
			if err := c.kube.Probe(c.ctx, source); apierrors.IsForbidden(err) {
				c.notice(fmt.Sprintf("The agent may not list %s, so %s.", source.Resource, without))
				return false
			} else if err != nil {
				failure = err
			}
		}
		return true
	}
	if may("it takes work by its pending pods alone", nodes, tenants) {
		c.room = room.NewCluster()
		informers = append(informers,
			kube.Informer(c.kube, nodes, room.TrimNode, posting(c, c.nodeChanged)),
			kube.Informer(c.kube, tenants, trimTenant, posting(c, c.tenantChanged)))
	}
	if may("it misses volume errors and some evictions", events) {
		informers = append(informers, kube.Informer(c.kube, events, trimEvent, posting(c, c.eventChanged)))
	}
	if may("it learns of a quota only when refused", quotas) {
		informers = append(informers, kube.Informer(c.kube, quotas, whole[corev1.ResourceQuota], posting(c, c.quotaChanged)))
	}
	if may("it learns of default requests only from the pods that it makes", limits) {
		informers = append(informers, kube.Informer(c.kube, limits, whole[corev1.LimitRange], posting(c, c.limitsChanged)))
	}
	if c.PlaceholderNamespace == "" {
		c.notice("No room is kept warm, as the agent has no --placeholder-namespace.")
	} else if c.warmth.enabled = may("no room is kept warm", placeholders); c.warmth.enabled {
		informers = append(informers, kube.Informer(c.kube, placeholders, trimPod, posting(c, c.placeholderChanged)))
	}
	if failure != nil {
		return failure
	}

	var listed []cache.DoneChecker
	for _, informer := range informers {
		c.tasks.Go(func() { informer.RunWithContext(c.ctx) })
		listed = append(listed, informer.HasSyncedChecker())
	}
	c.tasks.Go(func() {
		if cache.WaitFor(c.ctx, "", listed...) {
			c.post(func() { c.synced = true })
		}
	})
	return nil
}

func (c *cycle) notice(text string) {
	c.Logger.Info(text)
	c.notices = append(c.notices, text)
}

func posting[T any](c *cycle, changed func(before, after *T)) func(before, after *T) {
	return func(before, after *T) { c.post(func() { changed(before, after) }) }
}
