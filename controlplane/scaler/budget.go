package scaler

const (
	// allowedLate is the share of starts that may be late. It is under 5% so
	// that the 95th percentile holds over any few days, and not only on average.
	allowedLate = 0.042
	// surgeReserve comes off that where sudden rises last. The next one may be
	// far larger than any so far, and its first start-up of work will be late.
	surgeReserve = 0.03
	// leastAllowed is as far as bursts can lower the allowance. Below it, each
	// late start avoided costs far too much.
	leastAllowed = 0.015

	// Safety is in standard deviations of the forecast.
	initialSafety, minSafety, maxSafety = 1.75, -3, 60
	// gain is the change in safety if every start of the last tuningHours were late.
	gain        = 14
	tuningHours = 6
	// heavyTail is the safety beyond which only clumped arrivals can be to blame.
	heavyTail = 3

	// enoughStarts is how many starts it takes to judge a 95th percentile.
	enoughStarts = 100
)

// budget learns headroom from late starts. Each one beyond the allowed share
// raises it and each one short of that lowers it, so whatever the forecast's
// faults, the share of late starts tends to the allowance.
//
// A burst that no sensible headroom would have caught raises it only a little.
// The rest of its late starts are made up over days, by allowing fewer.
type budget struct {
	// Age is how long the cluster has been watched.
	Age float64 `json:"age"`
	// Shift is how far safety has moved from initialSafety.
	Shift float64 `json:"shift"`

	// These fade over three days. Debt is the late starts beyond the allowance.
	// Cold counts the times that work came unforeseen after a cooldown, where a node
	// takes longer than the target.
	Starts float64 `json:"starts"`
	Debt   float64 `json:"debt"`
	Cold   float64 `json:"cold"`
	// RecentStarts fades over tuningHours, and RecentLate over an hour.
	RecentStarts float64 `json:"recentStarts"`
	RecentLate   float64 `json:"recentLate"`

	// ShortAt is when work last waited for room, and LimitedAt when the cluster
	// last wanted more than it may or can have.
	ShortAt   float64 `json:"shortAt"`
	LimitedAt float64 `json:"limitedAt"`
}

// observe takes new starts, and the share of a sudden rise that tends to last.
func (b *budget) observe(c clock, elapsed float64, started []Cohort, target, surges float64) {
	starts, late := b.judge(c, started, target)
	keep := fade(elapsed, 3*c.day())
	b.Starts, b.Debt, b.Cold = keep*b.Starts+starts, keep*b.Debt, keep*b.Cold
	b.RecentStarts = fade(elapsed, tuningHours*c.hour)*b.RecentStarts + starts
	b.RecentLate *= fade(elapsed, c.hour)
	if b.Age += elapsed; !b.grown(c) {
		return
	}

	hourlyLimit := max(5, 3*allowedLate*b.RecentStarts/tuningHours)
	ordinary := clamp(hourlyLimit-b.RecentLate, 0, late)
	b.RecentLate += ordinary

	threeDays := max(b.Starts, enoughStarts) / (1 - fade(b.Age, 3*c.day()))
	allowed := max(leastAllowed, allowedLate-surgeReserve*surges-b.Debt/threeDays)
	b.Debt = max(0, b.Debt+late-allowed*starts)
	step := gain * b.clumping() * (ordinary - allowed*starts) / max(b.RecentStarts, enoughStarts)
	b.Shift = clamp(b.Shift+step, minSafety-initialSafety, maxSafety-initialSafety)
}

// judge counts starts, and the late ones among them. It leaves out late ones that
// more headroom would not have helped: they had room all along, or met a limit.
func (b *budget) judge(c clock, started []Cohort, target float64) (starts, late float64) {
	for _, cohort := range started {
		if wait := cohort.Age.Seconds(); wait > target {
			if arrivedAt := c.since - wait; b.ShortAt < arrivedAt || b.LimitedAt >= arrivedAt {
				continue
			}
			late += float64(cohort.Count)
		}
		starts += float64(cohort.Count)
	}
	return starts, late
}

// grown says whether the hourly pattern has had its two showings. Until then,
// late starts say nothing about headroom.
func (b *budget) grown(c clock) bool { return b.Age > 2.2*c.hour }

// experienced says whether enough work has passed for the forecast's spread to mean anything.
func (b *budget) experienced() bool { return b.Starts >= enoughStarts/4 }

// safety is the headroom, in standard deviations of the forecast.
func (b *budget) safety() float64 { return min(initialSafety+b.Shift, heavyTail) }

// clumping multiplies the standard deviation of arrivals.
func (b *budget) clumping() float64 { return max(1, (initialSafety+b.Shift)/heavyTail) }

// coldStartsMatter says whether work is so sparse that falling to zero after
// each cooldown would use up a good part of the allowance.
func (b *budget) coldStartsMatter(c clock) bool {
	return b.grown(c) && b.experienced() && b.Cold > max(3, allowedLate/8*b.Starts)
}
