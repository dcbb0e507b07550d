package scaler

import (
	"cmp"
	"math"
	"slices"
)

// demand is one cluster's share of the lanes' work.
type demand struct {
	waiting, arrived tally // by lane
	oldestWait       float64
	due              []due
}

// fleet is the clusters being sized, and the lanes that they serve.
type fleet struct {
	clusters []sizing
	// byName is the clusters that may hold work, and rank where each is in it.
	byName []*sizing
	rank   map[string]int
	lanes  []Lane
	served map[int64][]*sizing
}

func newFleet(c clock, o Observation) *fleet {
	f := &fleet{clusters: make([]sizing, len(o.Clusters)), lanes: o.Lanes, rank: map[string]int{}, served: map[int64][]*sizing{}}
	for i := range f.clusters {
		s := &f.clusters[i]
		if s.start(c, &o.Clusters[i]); s.Settings.Max > 0 {
			f.byName = append(f.byName, s)
		}
	}
	slices.SortFunc(f.byName, func(a, b *sizing) int { return cmp.Compare(a.Name, b.Name) })
	for i, s := range f.byName {
		f.rank[s.Name] = i
	}
	return f
}

// serving returns the clusters that may take a lane's work, in order of name.
func (f *fleet) serving(lane *Lane) []*sizing {
	serving, known := f.served[lane.ID]
	if known {
		return serving
	}
	ranks := make([]int, 0, len(lane.Clusters))
	for _, name := range lane.Clusters {
		if rank, live := f.rank[name]; live {
			ranks = append(ranks, rank)
		}
	}
	slices.Sort(ranks)
	for _, rank := range slices.Compact(ranks) {
		serving = append(serving, f.byName[rank])
	}
	f.served[lane.ID] = serving
	return serving
}

// shareDemand gives each workload to one cluster, in proportion to max. Shares
// that stay the same from hour to hour let each cluster learn its own pattern;
// passOn then corrects for where room really is.
func (f *fleet) shareDemand(c clock) {
	byMax := func(s *sizing) int { return s.Settings.Max }
	for i := range f.lanes {
		lane := &f.lanes[i]
		if lane.Waiting == 0 && lane.Arrived == 0 && len(lane.Due) == 0 {
			continue
		}
		serving := f.serving(lane)
		apportion(lane.Waiting, inTurn(c, lane, serving), byMax, func(s *sizing, n int) {
			s.waiting = append(s.waiting, entry{lane.ID, float64(n)})
			s.oldestWait = max(s.oldestWait, lane.OldestWait.Seconds())
		})
		apportion(lane.Arrived, serving, byMax, func(s *sizing, n int) {
			s.arrived = append(s.arrived, entry{lane.ID, float64(n)})
		})
		for _, d := range lane.Due {
			apportion(d.Count, serving, byMax, func(s *sizing, n int) {
				s.due = append(s.due, due{unix(d.At), float64(n), lane.ID})
			})
		}
	}
}

// inTurn puts another cluster first for each minute that work goes unclaimed.
// The first may be unable to hold the lane's shape, which the scaler cannot see.
func inTurn(c clock, lane *Lane, serving []*sizing) []*sizing {
	if len(serving) < 2 {
		return serving
	}
	turn := int(max(0, lane.OldestWait.Seconds())/max(c.hour/60, 10*c.tick)) % len(serving)
	return slices.Concat(serving[turn:], serving[:turn])
}

// apportion splits a whole number by weight, so that one workload wakes one cluster.
func apportion(total int, clusters []*sizing, weight func(*sizing) int, give func(*sizing, int)) {
	rest := 0.0
	for _, s := range clusters {
		rest += float64(weight(s))
	}
	for _, s := range clusters {
		if total <= 0 {
			return
		}
		if w := float64(weight(s)); w > 0 {
			n := min(total, int(math.Ceil(float64(total)*w/max(w, rest))))
			give(s, n)
			total, rest = total-n, rest-w
		}
	}
}

// passOn moves consumers that a cluster has no room for yet: first to clusters
// with room that stands free, then, if it cannot grow, to clusters that can.
func (f *fleet) passOn(c clock) {
	if len(f.byName) < 2 {
		return
	}
	lanes := make(map[int64]*Lane, len(f.lanes))
	for i := range f.lanes {
		lanes[f.lanes[i].ID] = &f.lanes[i]
	}
	supplied := func(s *sizing) int { return min(s.Supply, s.Settings.Max) }
	reach := func(s *sizing) int { return s.reach(c) }
	for _, s := range f.byName {
		// Agents take what fits free room at once. Work that stays does not fit it.
		if s.oldestWait <= 2*c.tick {
			f.move(s, lanes, supplied(s), supplied)
		}
	}
	for _, s := range f.byName {
		// One consumer keeps asking, to find out when the cluster can grow again.
		f.move(s, lanes, min(reach(s), s.Settings.Max-1)+1, reach)
	}
}

// move hands a cluster's consumers above keep to others that serve the same
// lanes, filling each no further than its limit.
func (f *fleet) move(from *sizing, lanes map[int64]*Lane, keep int, limit func(*sizing) int) {
	room := func(s *sizing) int {
		if s == from {
			return 0
		}
		return max(0, limit(s)-s.wanted)
	}
	left, rest := from.wanted-max(keep, from.own, from.Settings.Min), from.mix.total()
	for i, e := range from.mix {
		if left <= 0 {
			return
		}
		part := int(math.Round(float64(left) * e.N / max(rest, e.N)))
		left, rest = left-part, rest-e.N
		if lanes[e.Key] == nil || part == 0 {
			continue
		}
		serving, total := f.serving(lanes[e.Key]), 0.0
		for _, s := range serving {
			total += float64(room(s))
		}
		apportion(int(min(float64(part), total)), serving, room, func(to *sizing, moved int) {
			from.wanted -= moved
			from.mix[i].N = max(from.mix[i].N-float64(moved), e.N/100)
			to.wanted += moved
			to.mix = to.mix.add(e.Key, float64(moved))
			to.reason = ReasonOverflow
		})
	}
}
