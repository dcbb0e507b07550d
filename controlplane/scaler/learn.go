package scaler

import "slices"

// observe brings the cluster's state up to now.
func (s *sizing) observe(c clock) {
	r := &s.recent
	if r.At == 0 {
		r.At, r.Hour = c.since, c.hour
		r.Notes = notes{Since: c.since, FirstSlot: c.slotAt(c.since)}
	}
	since := max(c.since, r.At)
	if slept := since - r.At; slept > c.tick/2 {
		// Nothing arrived meanwhile, or the cluster would have woken.
		s.observeArrivals(c, max(r.At, since-2*c.day()), since, 0)
		r.Windows.observe(s.Settings, slept, 0, 0)
	}

	arrived, elapsed := s.arrived.total(), max(c.now-since, c.tick/100)
	var unannounced float64
	r.Announced, unannounced = r.Announced.observe(c, s.due, arrived)
	if elapsed < c.hour/6 {
		s.observeArrivals(c, c.now-elapsed, c.now, unannounced)
	} else {
		// After an outage, a count does not say when its work came.
		r.Notes.FirstSlot, r.Notes.Arrivals, r.Overdue = c.slotAt(c.now), nil, overdue{}
	}

	unfinished := float64(s.busy) + s.waiting.total()
	r.Growth.observe(c, s.NodeStartups, s.UnplacedFor, s.Supply)
	r.Windows.observe(s.Settings, elapsed, arrived/elapsed, unfinished)
	r.Budget.observe(c, max(0, c.now-r.At), s.Started, s.Settings.TargetLatency.Seconds(), s.learned.Weights[surge])
	if unfinished > float64(s.Supply) {
		r.Budget.ShortAt = c.now
	}
	if arrived > 0 {
		s.noteArrival(c)
	}
	s.noteFinished()

	r.At, s.observed = c.now, true
	if c.now-r.Notes.Since >= c.learningInterval() {
		s.learn(c)
	}
}

func (s *sizing) noteArrival(c clock) {
	r := &s.recent
	slowNodes := len(r.Growth.Startups) > 0 && r.Growth.startup(c) > s.Settings.TargetLatency.Seconds()
	if slowNodes && r.ActiveAt > 0 && c.since-r.ActiveAt > s.Settings.Cooldown.Seconds() && r.ForeseenAt < c.since {
		r.Budget.Cold++
	}
	r.ArrivedAt = c.now
	r.Notes.Lanes = slices.Clone(r.Notes.Lanes).addScaled(s.arrived.largest(maxMixLanes), 1).largest(2 * maxMixLanes)
}

func (s *sizing) noteFinished() {
	if len(s.Finished) == 0 {
		return
	}
	finished := slices.Clone(s.recent.Notes.Finished)
	for _, cohort := range s.Finished {
		bin, _ := durationBin(cohort.Age.Seconds())
		finished = finished.add(int64(bin), float64(cohort.Count))
	}
	s.recent.Notes.Finished = finished
}

// observeArrivals takes a count for an interval, and spreads it over the interval's slots.
func (s *sizing) observeArrivals(c clock, from, to, count float64) {
	r := &s.recent
	elapsed := to - from
	expected := s.learned.usual(c, from, min(to, from+c.hour)) / min(elapsed, c.hour)
	r.Overdue.observe(c, to, s.learned.Hourly.Level, expected, min(elapsed, c.slot), count)
	r.Trend.observe(c, s.Settings, r.Growth.startup(c), elapsed, count/elapsed, expected)

	first, last := c.slotAt(from), c.slotAt(to)
	if first < r.Notes.FirstSlot || first > r.Notes.FirstSlot+int64(len(r.Notes.Arrivals)) {
		r.Notes.FirstSlot, r.Notes.Arrivals = first, nil
	}
	if count == 0 && last < r.Notes.FirstSlot+int64(len(r.Notes.Arrivals)) {
		return
	}
	counts := make([]float64, last-r.Notes.FirstSlot+1)
	copy(counts, r.Notes.Arrivals)
	for slot := first; slot <= last; slot++ {
		counts[slot-r.Notes.FirstSlot] += count * c.overlap(slot, from, to) / elapsed
	}
	r.Notes.Arrivals = counts
}

// learn replaces Learned with one that has taken in the notes.
func (s *sizing) learn(c clock) {
	n, l := s.recent.Notes, *s.learned
	l.Hourly, l.Daily.Bursts = l.Hourly.clone(c.slots), slices.Clone(l.Daily.Bursts)
	whole := max(0, len(n.Arrivals)-1)
	drift := s.recent.Trend.Features[halfHourRate] * c.slot
	for i, count := range n.Arrivals[:whole] {
		slot := n.FirstSlot + int64(i)
		l.Daily.learn(c, slot, count, l.Hourly.expected(slot, 1)+max(0, drift))
		l.Hourly.learn(c, slot, count, drift)
	}
	l.Hourly.settle()
	l.Durations.learn(n.Finished, s.Running)
	l.Mixes.learn(c, s.recent.ArrivedAt, n.Lanes)
	l.Weights = s.recent.Trend.solve(l.Weights, s.recent.Growth.startup(c))

	s.learned = &l
	s.recent.Notes = notes{Since: c.now, FirstSlot: n.FirstSlot + int64(whole), Arrivals: slices.Clone(n.Arrivals[whole:])}
}

// usual is the arrivals that the hourly and daily patterns expect between two times.
func (l *Learned) usual(c clock, from, to float64) float64 {
	first, last := c.slotAt(from), c.slotAt(to)
	trust, bursts, sum := l.Hourly.trust(), l.Daily.from(first), 0.0
	for slot := first; slot <= last; slot++ {
		expected := l.Hourly.expected(slot, trust)
		if len(bursts) > 0 && bursts[0].Slot == slot {
			expected, bursts = max(expected, l.Daily.expected(bursts[0])), bursts[1:]
		}
		sum += expected * c.overlap(slot, from, to)
	}
	return sum / c.slot
}
