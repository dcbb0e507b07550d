package queue

import (
	"context"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"

	"github.com/towline/towline/controlplane/api"
)

// Each cluster is shared by weight among the queues that want it: its agent gives the next room to
// the queue that holds least there. Sharing the fleet as a whole would shut a queue out of one
// region for what it holds in another.

// A pod's size is its largest request, in CPUs at these rates.
const (
	bytesPerCPU        = 4 << 30
	cpusPerAccelerator = 8
	leastPodSize       = 0.01
	// mostPodSize keeps sums of absurd requests finite.
	mostPodSize = 1e6
)

// sizeOf is what a workload counts for in its queue's share.
func sizeOf(pods []api.Pod) (size float64) {
	for i := range pods {
		pod := &corev1.Pod{Spec: pods[i].Spec}
		pod.Spec.Containers, pod.Spec.InitContainers = column(pod.Spec.Containers, withRequests), column(pod.Spec.InitContainers, withRequests)
		requests := resource.PodLimits(pod, resource.PodResourcesOptions{}) // for limits that only the pod sets
		maps.Copy(requests, resource.PodRequests(pod, resource.PodResourcesOptions{}))
		largest := leastPodSize
		for name, quantity := range requests {
			switch amount := quantity.AsApproximateFloat64(); {
			case name == corev1.ResourceCPU:
				largest = max(largest, amount)
			case name == corev1.ResourceMemory:
				largest = max(largest, amount/bytesPerCPU)
			case strings.HasSuffix(string(name), "/gpu"), strings.HasSuffix(string(name), "/tpu"):
				largest = max(largest, amount*cpusPerAccelerator)
			}
		}
		size += min(largest, mostPodSize) * float64(pods[i].Count())
	}
	return size
}

// withRequests takes a container's limit where it has no request, as Kubernetes does.
func withRequests(c corev1.Container) corev1.Container {
	requests := corev1.ResourceList{}
	maps.Copy(requests, c.Resources.Limits)
	maps.Copy(requests, c.Resources.Requests)
	c.Resources.Requests = requests
	return c
}

func (f *fleet) weight(queue string) float64 {
	return float64(max(f.queues[queue].Weight, api.DefaultWeight))
}

// share is what a queue holds in a cluster, and when it last held anything there.
type share struct {
	milliSize int64
	heldAt    time.Time
}

// shares are by cluster, then by queue.
type shares map[string]map[string]share

// usage is the queue's api.Offer.Usage. Of queues that hold nothing, the one that was served longest ago goes first.
func (s share) usage(weight float64, now time.Time) float64 {
	const tieBreak = leastPodSize / api.MaxWeight / 10
	if s.heldAt.IsZero() {
		return 0
	}
	return float64(s.milliSize)/1000/weight + tieBreak/(1+max(0, now.Sub(s.heldAt).Seconds()))
}

func (s shares) set(cluster, queue string, held share) {
	if s[cluster] == nil {
		s[cluster] = map[string]share{}
	}
	s[cluster][queue] = held
}

func (s shares) equal(other shares) bool {
	return maps.EqualFunc(s, other, func(a, b map[string]share) bool {
		return maps.EqualFunc(a, b, func(x, y share) bool { return x.milliSize == y.milliSize })
	})
}

// weigh does countHeld and, if the lanes are of several queues, returns what those hold.
func (s *Store) weigh(ctx context.Context, tx *txn, f *fleet, lanes map[int64]*lane) (shares, error) {
	waiting := map[string]bool{}
	for _, l := range lanes {
		waiting[l.Queue] = true
	}
	if len(waiting) < 2 {
		return nil, s.countHeld(ctx, tx, f)
	}
	holdings, err := s.readHoldings(ctx, tx, f)
	if err != nil {
		return nil, err
	}
	all, now := shares{}, time.Now()
	for cluster, byQueue := range orZero(s.lastShares.Load()) {
		for queue, last := range byQueue {
			if waiting[queue] && f.cluster(cluster) != nil {
				all.set(cluster, queue, share{heldAt: last.heldAt})
			}
		}
	}
	for _, h := range holdings {
		added := int64(h.lane.Size*1000) * int64(h.Count)
		all.set(h.Cluster, h.lane.Queue, share{all[h.Cluster][h.lane.Queue].milliSize + added, now})
	}
	s.lastShares.Store(&all)
	return all, nil
}
