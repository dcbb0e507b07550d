package room

import (
	"fmt"
	"slices"
)

// Snapshot is a cluster's free room at one moment, less what has been booked on it since.
type Snapshot struct {
	layout *layout
	free   []Resources
	// lasting is what would be free once all of our pods had ended. It is never written.
	lasting []Resources
	// largest, if known, is at least the most that any node has free of each resource.
	// It turns away the thousands of shapes that may wait at a full cluster without a look at each node.
	largest *Resources
}

// Clone returns a copy to try bookings on.
func (s *Snapshot) Clone() *Snapshot {
	clone := *s
	clone.free = slices.Clone(s.free)
	return &clone
}

// Emptied returns the room that the present nodes will have once all of our pods have ended.
func (s *Snapshot) Emptied() *Snapshot {
	return &Snapshot{layout: s.layout, free: slices.Clone(s.lasting), lasting: s.lasting}
}

// Book takes room, whether or not it is free.
func (s *Snapshot) Book(b Booking) {
	if i, ok := s.layout.index[b.Node]; ok {
		s.free[i] = s.free[i].Minus(b.Requests)
	}
}

// Release gives room back.
func (s *Snapshot) Release(b Booking) {
	if i, ok := s.layout.index[b.Node]; ok {
		s.free[i] = s.free[i].Plus(b.Requests)
		s.largest = nil
	}
}

// Knows reports whether a node is one that offers room.
func (s *Snapshot) Knows(node string) bool {
	_, ok := s.layout.index[node]
	return ok
}

// Has reports whether a booking would fit.
func (s *Snapshot) Has(b Booking) bool {
	i, ok := s.layout.index[b.Node]
	return ok && s.free[i].Covers(&b.Requests)
}

// Place books a whole group on the fullest nodes that take it, and returns each member's node.
// If some member does not fit it books nothing and returns nil.
func (s *Snapshot) Place(shape *Shape) []string {
	if slices.ContainsFunc(shape.Members, s.tooLarge) {
		return nil
	}
	nodes := make([]string, len(shape.Members))
	for _, member := range shape.order {
		if nodes[member] = s.Pack(shape.Members[member]); nodes[member] == "" {
			s.unplace(shape, nodes)
			return nil
		}
	}
	return nodes
}

func (s *Snapshot) unplace(shape *Shape, nodes []string) {
	for member, node := range nodes {
		if i, ok := s.layout.index[node]; ok {
			s.free[i] = s.free[i].Plus(shape.Members[member].Requests)
		}
	}
}

// Holds reports whether a whole group would fit, and books nothing.
func (s *Snapshot) Holds(shape *Shape) bool {
	nodes := s.Place(shape)
	s.unplace(shape, nodes)
	return nodes != nil
}

// Fits reports whether some pods would fit together, and books nothing.
func (s *Snapshot) Fits(pods []*Pod) bool {
	trial := s.Clone()
	return !slices.ContainsFunc(pods, func(pod *Pod) bool { return trial.Pack(pod) == "" })
}

// Pack books one pod on the fullest node that takes it, and returns that node's name, or "".
func (s *Snapshot) Pack(pod *Pod) string { return s.take(pod, s.fullness) }

// Spread books one pod where the scheduler would put it unpinned: on the emptiest node.
func (s *Snapshot) Spread(pod *Pod) string {
	return s.take(pod, func(i int) float64 { return -s.fullness(i) })
}

// Reserve keeps room for pods that the present nodes could hold once our own have ended, on the nodes
// nearest to having it. It books nothing, and returns false, if waiting would not help.
func (s *Snapshot) Reserve(pods []*Pod) bool {
	later, trial := s.Emptied(), s.Clone()
	for _, pod := range pods {
		node := later.take(pod, func(i int) float64 { return -trial.fullness(i) })
		if node == "" {
			return false
		}
		trial.Book(Booking{node, pod.Requests})
	}
	s.free = trial.free
	return true
}

func (s *Snapshot) take(pod *Pod, score func(node int) float64) string {
	best, bestSuit, bestScore := -1, discouraged, 0.0
	for i := range s.free {
		if !s.free[i].Covers(&pod.Requests) {
			continue
		}
		suit := pod.suitability(s.layout, i)
		if suit < bestSuit {
			continue
		}
		if score := score(i); best < 0 || suit > bestSuit || score > bestScore {
			best, bestSuit, bestScore = i, suit, score
		}
	}
	if best < 0 {
		return ""
	}
	s.free[best] = s.free[best].Minus(pod.Requests)
	return s.layout.nodes[best].object.Name
}

// Fullness says how much of a node is taken, on a scale that only serves to compare nodes.
func (s *Snapshot) Fullness(node string) float64 {
	if i, ok := s.layout.index[node]; ok {
		return s.fullness(i)
	}
	return 0
}

func (s *Snapshot) fullness(i int) float64 {
	all, free := &s.layout.nodes[i].allocatable, &s.free[i]
	used := func(free, all int64) float64 { return float64(all-free) / float64(max(all, 1)) }
	// The pod count only breaks ties, which packs pods that request nothing.
	return used(free.MilliCPU, all.MilliCPU) + used(free.Memory, all.Memory) + used(free.Pods, all.Pods)/100
}

func (s *Snapshot) tooLarge(pod *Pod) bool {
	if s.largest == nil {
		var largest Resources
		for _, free := range s.free {
			largest = largest.most(free)
		}
		s.largest = &largest
	}
	return !s.largest.Covers(&pod.Requests)
}

// Explain says why a group does not fit.
func (s *Snapshot) Explain(shape *Shape) string {
	if len(s.free) == 0 {
		return "no node is ready"
	}
	for _, pod := range slices.Compact(slices.Clone(shape.Members)) {
		var whole, free Resources
		for i, n := range s.layout.nodes {
			if pod.suitability(s.layout, i) != barred {
				whole, free = whole.most(n.allocatable), free.most(s.free[i])
			}
		}
		switch {
		case whole.Pods == 0:
			return "no node matches its node selector, affinity and tolerations"
		case !whole.Covers(&pod.Requests):
			return "no node has " + whole.lacking(&pod.Requests)
		case !free.Covers(&pod.Requests):
			return "no node has " + free.lacking(&pod.Requests) + " free"
		}
	}
	return fmt.Sprintf("no room for all %d of its pods", len(shape.Members))
}

// Totals returns the number of usable nodes, what they offer and how much of it is free.
func (s *Snapshot) Totals() (nodes int, all, free Resources) {
	for i, n := range s.layout.nodes {
		all.MilliCPU += n.allocatable.MilliCPU
		all.Memory += n.allocatable.Memory
		free.MilliCPU += max(s.free[i].MilliCPU, 0)
		free.Memory += max(s.free[i].Memory, 0)
	}
	return len(s.free), all, free
}
