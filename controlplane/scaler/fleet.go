package scaler

import (
	"cmp"
	"slices"
)

// fleet is the clusters being sized, and the lanes that they serve.
type fleet struct {
	clusters []sizing
	// byName is the clusters that may hold work.
	byName  []*sizing
	lanes   []Lane
	routes  []*route
	routeOf map[int64]*route
}

// route is the lanes that the same clusters serve. There are usually far fewer routes than lanes.
type route struct {
	// clusters is in order of name, and max is the sum of their Settings.Max.
	clusters []*sizing
	max      float64
	// newest is the last few lanes to have been made.
	newest []int64
	// These count the work shared out so far; due by the second that it is due in. Each lane
	// begins where the last left off, or many small ones would all fall to the first cluster.
	waiting, arrived int
	due              map[int64]int
}

func newFleet(c clock, o Observation) *fleet {
	f := &fleet{clusters: make([]sizing, len(o.Clusters)), lanes: o.Lanes, routeOf: make(map[int64]*route, len(o.Lanes))}
	for i := range f.clusters {
		s := &f.clusters[i]
		if s.start(c, &o.Clusters[i]); s.Settings.Max > 0 {
			f.byName = append(f.byName, s)
		}
	}
	slices.SortFunc(f.byName, func(a, b *sizing) int { return cmp.Compare(a.Name, b.Name) })
	for i, s := range f.byName {
		s.rank = i + 1
	}
	f.findRoutes()
	return f
}

func byRank(a, b *sizing) int { return a.rank - b.rank }

func (f *fleet) findRoutes() {
	named := make(map[string]*sizing, len(f.byName))
	for _, s := range f.byName {
		named[s.Name] = s
	}
	type list struct {
		first  *string
		length int
	}
	known := map[list]*route{}
	for i := range f.lanes {
		lane := &f.lanes[i]
		key := list{length: len(lane.Clusters)}
		if key.length > 0 {
			key.first = &lane.Clusters[0]
		}
		r := known[key]
		if r == nil {
			r = newRoute(lane.Clusters, named)
			known[key], f.routes = r, append(f.routes, r)
		}
		f.routeOf[lane.ID], r.newest = r, newest(append(r.newest, lane.ID))
	}
}

func newRoute(names []string, named map[string]*sizing) *route {
	r := &route{clusters: make([]*sizing, 0, len(names))}
	for _, name := range names {
		if s := named[name]; s != nil {
			r.clusters = append(r.clusters, s)
		}
	}
	slices.SortFunc(r.clusters, byRank)
	r.clusters = slices.Compact(r.clusters)
	for _, s := range r.clusters {
		r.max += float64(s.Settings.Max)
	}
	return r
}

func (r *route) reaches(s *sizing) bool {
	_, found := slices.BinarySearchFunc(r.clusters, s, byRank)
	return found
}

// newest sorts lanes in place, and keeps as many as a mix holds.
func newest(lanes []int64) []int64 {
	slices.SortFunc(lanes, func(a, b int64) int { return cmp.Compare(b, a) })
	return lanes[:min(len(lanes), maxMixLanes)]
}
