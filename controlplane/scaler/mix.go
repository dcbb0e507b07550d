package scaler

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
