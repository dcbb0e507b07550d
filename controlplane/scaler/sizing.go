package scaler

// sizing is one cluster on its way through Decide.
type sizing struct {
	*Cluster
	demand
	// rank is its place in fleet.byName, from 1.
	rank int
	// recent is a copy, but shares its slices with the caller's: clone before editing one.
	recent  Recent
	learned *Learned
	// observed is whether recent has been brought up to now.
	observed      bool
	busy, running int

	wanted int
	// own is the part of wanted that no other cluster can take over.
	own    int
	reason Reason
	inputs Inputs
	// arrivals is the work expected within the horizon.
	arrivals float64
	// mix is the work that idle consumers are for, by lane.
	mix tally
}

var nothingLearned Learned

func (s *sizing) start(c clock, cluster *Cluster) {
	s.Cluster, s.recent, s.learned = cluster, cluster.State.Recent, cluster.State.Learned
	// State from another timing, or from a clock that was far ahead, would mislead.
	if s.recent.Hour != c.hour || s.recent.At > c.now+c.hour {
		s.recent, s.learned = Recent{}, nil
	}
	if s.learned == nil || int64(len(s.learned.Hourly.Mean)) != c.slots {
		s.learned = &nothingLearned
	}
	s.running = count(cluster.Running)
	s.busy = s.running + count(cluster.Held)
}

// depth is the work that has not started.
func (s *sizing) depth() float64 { return s.waiting.total() + float64(s.busy-s.running) }

func (s *sizing) longestWait() float64 { return max(s.oldestWait, oldest(s.Held).Seconds()) }

// slack is what is left of the target if a node comes late. It may be negative.
func (s *sizing) slack(c clock) float64 {
	return s.Settings.TargetLatency.Seconds() - min(nodeLateness, s.recent.Growth.startup(c))
}

// lead is how long before it is needed a consumer is asked for.
func (s *sizing) lead(c clock) float64 { return s.recent.Growth.startup(c) + max(0, -s.slack(c)) }

// horizon is how soon a consumer could be counted on if the next tick asked for it.
func (s *sizing) horizon(c clock) float64 { return s.lead(c) + c.tick }

// reach is the most consumers that the cluster may and can have.
func (s *sizing) reach(c clock) int {
	if g := &s.recent.Growth; g.stuck(c) {
		return min(g.Ceiling, s.Settings.Max)
	}
	return s.Settings.Max
}

// size finds the count that the cluster's own share calls for.
func (s *sizing) size(c clock) {
	r := &s.recent
	active := s.busy > 0 || len(s.waiting) > 0 || len(s.arrived) > 0 || len(s.Finished) > 0
	s.reason = ReasonIdle
	if !active && !r.Awake && len(s.NodeStartups) == 0 && !s.foreseen(c) {
		return
	}
	s.observe(c)
	foreseen, cooling := s.foreseen(c), c.now-r.ActiveAt < s.Settings.Cooldown.Seconds()
	if !foreseen && !cooling && s.belowActivation() {
		s.reason = ReasonBelowActivation
		return
	}
	if active {
		r.ActiveAt = c.now
	}
	if foreseen {
		r.ForeseenAt = c.now
	}

	idleFor := c.now - r.ActiveAt
	sparse := s.Settings.Signal == SignalLatency && r.Budget.coldStartsMatter(c) && idleFor < c.day()/2
	// The cluster stays awake until its last work has been learned from.
	r.Awake = active || cooling || foreseen || sparse || idleFor < c.learningLag()
	switch {
	case active || cooling:
		s.sizeBySignal(c)
		s.atLeast(1, ReasonCooldown)
		s.own = s.busy + s.Settings.BurstCapacity
		s.atLeast(s.own, ReasonBurstCapacity)
	case sparse:
		s.sizeBySignal(c)
		s.atLeast(1, ReasonForecast)
	case foreseen:
		s.sizeBySignal(c)
	default:
		return
	}
	s.mix = s.expectedMix(c)
}

func (s *sizing) belowActivation() bool {
	return s.busy == 0 && len(s.waiting) > 0 && s.waiting.total() <= float64(s.Settings.Activation) &&
		s.oldestWait <= s.Settings.TargetLatency.Seconds()
}

func (s *sizing) sizeBySignal(c clock) {
	waiting := int(s.waiting.total())
	if s.Settings.Signal == SignalLatency {
		s.wanted, s.reason = s.sizeByLatency(c)
		// Until a node start-up is measured, a consumer may be all that waiting work
		// lacks: an agent that cannot read nodes claims by the count alone.
		if len(s.recent.Growth.Startups) == 0 && waiting > 0 {
			s.atLeast(s.busy+waiting, ReasonBacklog)
		}
	} else {
		s.wanted, s.reason = s.recent.Windows.size(c, s.Settings, s.recent.Consumers)
	}
	s.atLeast(s.busy, ReasonDemand)
	s.atLeast(min(waiting, 1), ReasonBacklog)
}

func (s *sizing) atLeast(consumers int, reason Reason) {
	if s.wanted < consumers {
		s.wanted, s.reason = consumers, reason
	}
}

// foreseen says whether work is due, or a pattern stands out, within the horizon.
func (s *sizing) foreseen(c clock) bool {
	if s.Settings.Signal != SignalLatency {
		return false
	}
	horizon := s.horizon(c)
	if dueBefore(s.due, c.now+horizon) > 0 {
		return true
	}
	expected := s.learned.usual(c, c.now, c.now+horizon)
	if s.recent.Awake {
		expected += s.overdue(c)
	}
	// The level's part is capped for a horizon that spans much of the hour.
	level := s.learned.Hourly.Level * min(horizon, c.hour/6) / c.slot
	return expected > 2*level+0.55
}

// overdue is the work that should have come by now, and still may.
func (s *sizing) overdue(c clock) float64 {
	const now = 1e-4 // times are whole milliseconds
	// A late firing may still be listed as due, and be awaited as well.
	return s.recent.Overdue.Count + max(dueBefore(s.due, c.now+now), dueBefore(s.recent.Announced, c.now-now))
}

// decide applies the cluster's bounds and records the count.
func (s *sizing) decide(c clock, f *fleet) Decision {
	r := &s.recent
	if s.wanted > 0 && !s.observed {
		s.observe(c)
	}
	r.Awake = r.Awake || s.wanted > 0
	if s.wanted > s.reach(c) || s.busy >= s.reach(c) {
		r.Budget.LimitedAt = c.now
	}
	if r.Growth.stuck(c) && s.wanted > r.Growth.Ceiling {
		s.reason = ReasonCannotGrow
	}
	s.atLeast(s.Settings.Min, ReasonMin)
	if s.wanted >= s.Settings.Max && s.reason != ReasonMin && s.reason != ReasonCannotGrow {
		s.reason = ReasonMax
	}
	s.wanted = min(s.wanted, s.Settings.Max)
	if s.wanted > 0 {
		s.settleMix(c, f)
	}

	d := Decision{Cluster: s.Name, Consumers: s.wanted, Reason: s.reason, Mix: laneShares(s.mix), State: s.State}
	if s.observed {
		r.Consumers, r.Orders = s.wanted, r.Orders.place(c, s.lead(c), s.wanted)
		d.State, d.RecentChanged = State{Recent: *r}, true
		if s.learned != &nothingLearned {
			d.State.Learned = s.learned
		}
		d.LearnedChanged = d.State.Learned != s.State.Learned
		d.Inputs = s.explain()
	}
	d.Inputs.NodeStartupSeconds = r.Growth.startup(c)
	return d
}

func (s *sizing) explain() Inputs {
	in := s.inputs
	in.Depth, in.Busy, in.Running = s.depth(), s.busy, s.running
	in.ArrivalRate, in.ConsumerRate = s.recent.Windows.Rate.Stable, s.learned.Durations.rate()
	in.QueueLatencySeconds = s.longestWait()
	if consumption := in.ConsumerRate * float64(s.running); consumption > 0 {
		in.QueueLatencySeconds = max(in.QueueLatencySeconds, in.Depth/consumption)
	}
	return in
}
