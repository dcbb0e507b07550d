package scaler

// due is a Due, in seconds since 1970.
type due struct {
	At    float64 `json:"at"`
	Count float64 `json:"n"`
	Lane  int64   `json:"-"`
}

// announced is the work that is due about now and has not come yet. It is
// forecast exactly, and would count twice if the patterns learned it too.
type announced []due

// observe returns what is still awaited, and how many of the arrivals nobody announced.
func (a announced) observe(c clock, coming []due, arrived float64) (announced, float64) {
	// A firing may come a little late, or be skipped.
	patience := max(c.hour/120, 5*c.tick)
	var awaited announced
	for _, d := range a {
		if d.At > c.now || d.At < c.since-patience {
			continue
		}
		came := min(arrived, d.Count)
		if arrived, d.Count = arrived-came, d.Count-came; d.Count > 0 {
			awaited = append(awaited, d)
		}
	}
	// One entry for each tick ahead keeps the list short.
	var ticks tally
	for _, d := range coming {
		if d.At > c.now && d.At <= c.now+patience {
			ticks = ticks.add(int64((d.At-c.now)/c.tick), d.Count)
		}
	}
	for _, tick := range ticks {
		awaited = append(awaited, due{At: c.now + float64(tick.Key)*c.tick, Count: tick.N})
	}
	return awaited, arrived
}

// dueBefore counts the work due before a time.
func dueBefore(work []due, t float64) float64 {
	sum := 0.0
	for _, d := range work {
		if d.At < t {
			sum += d.Count
		}
	}
	return sum
}
