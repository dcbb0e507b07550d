package scaler

import "slices"

// maxMixLanes bounds the lanes in a mix.
const maxMixLanes = 8

// mixes is which lanes' work arrived in each twelfth of the hour. A spike is
// often of another shape than the work between spikes.
type mixes [12]struct {
	At    float64 `json:"at,omitempty"`
	Lanes tally   `json:"lanes,omitempty"`
}

func (m *mixes) index(c clock, t float64) int {
	return int(int64(t/c.hour*float64(len(m))) % int64(len(m)))
}

func (m *mixes) learn(c clock, at float64, lanes tally) {
	if len(lanes) == 0 {
		return
	}
	part := &m[m.index(c, at)]
	part.Lanes = tally(nil).addScaled(part.Lanes, fade(at-part.At, 6*c.hour)).addScaled(lanes, 1).largest(maxMixLanes)
	part.At = at
}

// expected is the lanes usual between now and a horizon or, failing that, at any time.
func (m *mixes) expected(c clock, horizon float64) tally {
	var lanes tally
	first, last := m.index(c, c.now), m.index(c, c.now+horizon)
	for n := range len(m) {
		i := (first + n) % len(m)
		lanes = lanes.addScaled(m[i].Lanes, 1)
		if n >= (last-first+len(m))%len(m) && len(lanes) > 0 {
			break
		}
	}
	return lanes
}

// expectedMix is the waiting, due and forecast work, by lane.
func (s *sizing) expectedMix(c clock) tally {
	horizon := s.horizon(c)
	mix := tally(nil).addScaled(s.waiting.largest(2*maxMixLanes), 1)
	forecast := s.arrivals
	for _, d := range s.due {
		if d.At < c.now+horizon {
			mix, forecast = mix.addBounded(d.Lane, d.Count), forecast-d.Count
		}
	}
	if len(mix) == 0 {
		forecast = max(forecast, 1)
	}
	usual := s.learned.Mixes.expected(c, horizon).addScaled(s.recent.Notes.Lanes, 1)
	return mix.addScaled(usual, forecast/max(usual.total(), 1e-9))
}

// settleMix leaves only lanes that the cluster serves. Consumers without a mix would keep no room
// warm, so a cluster that has been given no work yet expects the newest lanes that it could take from.
func (s *sizing) settleMix(c clock, f *fleet) {
	if len(s.mix) == 0 {
		s.mix = s.expectedMix(c)
	}
	lost := func(e entry) bool { r := f.routeOf[e.Key]; return r != nil && !r.reaches(s) }
	if slices.ContainsFunc(s.mix, lost) {
		s.forget(c, lost)
		s.mix = s.mix.without(lost)
	}
	if len(s.mix) > 0 {
		return
	}
	var lanes []int64
	for _, r := range f.routes {
		if r.reaches(s) {
			lanes = newest(append(lanes, r.newest...))
		}
	}
	for _, lane := range lanes {
		s.mix = s.mix.add(lane, 1)
	}
}

// forget takes lanes out of the cluster's state.
func (s *sizing) forget(c clock, lost func(entry) bool) {
	if !s.observed {
		s.observe(c)
	}
	l := *s.learned
	for i := range l.Mixes {
		l.Mixes[i].Lanes = l.Mixes[i].Lanes.without(lost)
	}
	s.learned, s.recent.Notes.Lanes = &l, s.recent.Notes.Lanes.without(lost)
}

func laneShares(lanes tally) []LaneShare {
	if lanes = lanes.largest(maxMixLanes); len(lanes) == 0 {
		return nil
	}
	shares, total := make([]LaneShare, len(lanes)), lanes.total()
	for i, e := range lanes {
		shares[i] = LaneShare{e.Key, e.N / total}
	}
	return shares
}
