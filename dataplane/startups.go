package dataplane

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/group"
	"github.com/towline/towline/dataplane/room"
)

// startups measures how long the node autoscaler takes: from the refusal that asked for a node
// until that node takes a pod, which is well after it first appears.
type startups struct {
	// refused holds our pods that wait for room, with the time of their first refusal.
	refused map[types.UID]time.Time
	// fresh holds the nodes that have appeared while those pods wait, and taken none of them yet.
	fresh    map[string]bool
	shortage room.Shortage
	samples  []api.Duration
}

func newStartups() startups {
	return startups{refused: map[types.UID]time.Time{}, fresh: map[string]bool{}}
}

func (s *startups) nodeAdded(name string, now time.Time) {
	s.fresh[name] = true
	s.dropUnwanted(now)
}

func (s *startups) nodeGone(name string) { delete(s.fresh, name) }

func (s *startups) observe(before, after *corev1.Pod, now time.Time) {
	pod := latest(before, after)
	refusedAt, waiting := s.refused[pod.UID]
	if after != nil && after.Spec.NodeName == "" {
		if _, refused := group.Refusal(after); refused && !waiting {
			s.refused[pod.UID] = now
		}
		return
	}
	if !waiting {
		return
	}
	if node := pod.Spec.NodeName; s.fresh[node] {
		delete(s.fresh, node)
		if startup := s.shortage.Joined(s.longestWait(now), now); startup > 0 {
			s.samples = append(s.samples, api.Duration(startup))
		}
	}
	delete(s.refused, pod.UID)
	s.shortage.Waited(refusedAt, now)
	s.dropUnwanted(now)
}

// dropUnwanted ends the shortage unmeasured if new nodes find no pod waiting, as they may be someone else's.
func (s *startups) dropUnwanted(now time.Time) {
	if len(s.refused) == 0 && len(s.fresh) > 0 {
		clear(s.fresh)
		s.shortage.Joined(0, now)
	}
}

func (s *startups) longestWait(now time.Time) time.Duration {
	var longest time.Duration
	for _, since := range s.refused {
		longest = max(longest, now.Sub(since))
	}
	return longest
}

func (s *startups) take() []api.Duration {
	samples := s.samples
	s.samples = nil
	return samples
}
