package dataplane

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/group"
)

// startups measures how long the node autoscaler takes: from a pod's refusal to its place on a newer node.
type startups struct {
	// refused holds our pods that wait for room, with the time of their first refusal.
	refused map[types.UID]time.Time
	// fresh holds the nodes that have joined and taken none of those pods yet,
	// with the time of the oldest refusal that stood when they joined.
	fresh   map[string]time.Time
	samples []api.Duration
}

func newStartups() startups {
	return startups{refused: map[types.UID]time.Time{}, fresh: map[string]time.Time{}}
}

func (s *startups) nodeAdded(name string, now time.Time) {
	if wait := s.longestWait(now); wait > 0 {
		s.fresh[name] = now.Add(-wait)
	}
}

func (s *startups) nodeGone(name string) { delete(s.fresh, name) }

func (s *startups) observe(before, after *corev1.Pod, now time.Time) {
	if after == nil {
		delete(s.refused, before.UID)
		return
	}
	_, waiting := s.refused[after.UID]
	if _, refused := group.Refusal(after); refused && !waiting {
		s.refused[after.UID] = now
	}
	if node := after.Spec.NodeName; node != "" && waiting {
		delete(s.refused, after.UID)
		if askedAt, ok := s.fresh[node]; ok {
			delete(s.fresh, node)
			s.samples = append(s.samples, api.Duration(now.Sub(askedAt)))
		}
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
