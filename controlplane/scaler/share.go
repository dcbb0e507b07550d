package scaler

import "math"

// demand is one cluster's share of the lanes' work.
type demand struct {
	waiting, arrived tally // by lane
	oldestWait       float64
	due              []due
}

// shareDemand gives each workload to one cluster, in proportion to max. Shares
// that stay the same from hour to hour let each cluster learn its own pattern;
// passOn then corrects for where room really is.
func (f *fleet) shareDemand(c clock) {
	for i := range f.lanes {
		lane := &f.lanes[i]
		if lane.Waiting == 0 && lane.Arrived == 0 && len(lane.Due) == 0 {
			continue
		}
		r := f.routeOf[lane.ID]
		// Another cluster comes first for each minute that work goes unclaimed.
		// The first may be unable to hold the lane's shape, which the scaler cannot see.
		turn := int(max(0, lane.OldestWait.Seconds()) / max(c.hour/60, 10*c.tick))
		r.share(lane.Waiting, r.waiting+turn, func(s *sizing, n int) {
			s.waiting = append(s.waiting, entry{lane.ID, float64(n)})
			s.oldestWait = max(s.oldestWait, lane.OldestWait.Seconds())
		})
		r.share(lane.Arrived, r.arrived, func(s *sizing, n int) {
			s.arrived = append(s.arrived, entry{lane.ID, float64(n)})
		})
		r.waiting, r.arrived = r.waiting+lane.Waiting, r.arrived+lane.Arrived
		if len(lane.Due) > 0 && r.due == nil {
			r.due = map[int64]int{}
		}
		for _, d := range lane.Due {
			r.share(d.Count, r.due[d.At.Unix()], func(s *sizing, n int) {
				s.due = append(s.due, due{unix(d.At), float64(n), lane.ID})
			})
			r.due[d.At.Unix()] += d.Count
		}
	}
}

// share splits a number among the route's clusters by max, beginning at the first-th.
func (r *route) share(total, first int, give func(*sizing, int)) {
	r.apportion(total, first, r.max, func(s *sizing) int { return s.Settings.Max }, give)
}

// apportion splits a whole number by weights that add up to sum, so that one workload wakes one cluster.
func (r *route) apportion(total, first int, sum float64, weight func(*sizing) int, give func(*sizing, int)) {
	for i := 0; i < len(r.clusters) && total > 0; i++ {
		s := r.clusters[(first+i)%len(r.clusters)]
		if w := float64(weight(s)); w > 0 {
			n := min(total, int(math.Ceil(float64(total)*w/max(w, sum))))
			give(s, n)
			total, sum = total-n, sum-w
		}
	}
}

// passOn moves consumers that a cluster has no room for yet: first to clusters
// with room that stands free, then, if it cannot grow, to clusters that can.
func (f *fleet) passOn(c clock) {
	if len(f.byName) < 2 {
		return
	}
	supplied := func(s *sizing) int { return min(s.Supply, s.Settings.Max) }
	reach := func(s *sizing) int { return s.reach(c) }
	full := map[*route]bool{}
	for _, s := range f.byName {
		// Agents take what fits free room at once. Work that stays does not fit it.
		if s.oldestWait <= 2*c.tick {
			f.move(s, full, supplied(s), supplied)
		}
	}
	clear(full)
	for _, s := range f.byName {
		// One consumer keeps asking, to find out when the cluster can grow again.
		f.move(s, full, min(reach(s), s.Settings.Max-1)+1, reach)
	}
}

// move hands a cluster's consumers above keep to others that serve the same
// lanes, filling each no further than its limit. It notes the routes that are full.
func (f *fleet) move(from *sizing, full map[*route]bool, keep int, limit func(*sizing) int) {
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
		r := f.routeOf[e.Key]
		if r == nil || full[r] || part == 0 {
			continue
		}
		total := 0.0
		for _, s := range r.clusters {
			total += float64(room(s))
		}
		full[r] = total <= float64(part)
		r.apportion(int(min(float64(part), total)), 0, total, room, func(to *sizing, moved int) {
			from.wanted -= moved
			from.mix[i].N = max(from.mix[i].N-float64(moved), e.N/100)
			to.wanted += moved
			to.mix = to.mix.add(e.Key, float64(moved))
			to.reason = ReasonOverflow
		})
	}
}
