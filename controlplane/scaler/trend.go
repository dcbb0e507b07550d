package scaler

import "math"

// The trend's features are the arrival rate above the learned patterns, averaged
// over each of these windows, and any sudden rise that chance cannot explain.
const (
	panicRate = iota
	quickRate
	stableRate
	fiveMinuteRate
	halfHourRate
	threeHourRate
	surge
	featureCount
)

type features [featureCount]float64

// trend forecasts the arrivals that patterns leave unexplained. Whether a
// rise lasts differs from one cluster to the next, so each feature's weight is
// fitted, by least squares, to what followed it before. A new cluster's weights
// are zero: one batch does not make a rate.
type trend struct {
	// Age keeps a young average from being diluted by time that was not seen.
	Age      float64  `json:"age"`
	Features features `json:"features"`
	// Near and Far are past features, blurred over about one node start-up.
	// Multiplying Far by each new count pairs forecasts with their outcomes
	// without keeping either.
	Near features `json:"near"`
	Far  features `json:"far"`
	// XX and XY are the normal equations. XX is the lower triangle.
	XX [featureCount * (featureCount + 1) / 2]float64 `json:"xx"`
	XY features                                       `json:"xy"`
}

// observe takes the mean rate over an interval, and the rate that the patterns expected.
func (t *trend) observe(c clock, s Settings, startup, elapsed, rate, expected float64) {
	panicked, stable := s.PanicWindow.Seconds(), s.StableWindow.Seconds()
	windows := [surge]float64{panicked, math.Sqrt(panicked * stable), stable, c.hour / 12, c.hour / 2, 3 * c.hour}
	f, excess := &t.Features, rate-expected
	for i, window := range windows {
		f[i] = excess + min(fade(elapsed, window), t.Age/(t.Age+elapsed))*(f[i]-excess)
	}
	t.Age += elapsed

	f[surge] = 0
	calm := (f[stableRate] + f[fiveMinuteRate]) / 2
	for i, window := range windows[:stableRate+1] {
		// A fading average is as noisy as a plain one of twice the length.
		chance := noise((expected+calm)*2*window) / (2 * window)
		if rise := f[i] - calm; rise > chance {
			f[surge] = max(f[surge], rise-chance*chance/rise)
		}
	}

	// Counts vary in step with their size, so busy times get less say.
	size := 1/c.hour + 2*expected + max(0, f[stableRate]) + max(0, f[halfHourRate], f[threeHourRate]) + f[surge]
	t.fit(c, startup, elapsed, excess, 1/size)
}

func (t *trend) fit(c clock, startup, elapsed, outcome, weight float64) {
	blur, keep := fade(elapsed, startup/2), fade(elapsed, 3*c.day())
	// A sleep or a gap is one observation, however long.
	span, cell := min(elapsed, 2*c.tick), 0
	for i, x := range t.Features {
		t.XY[i] = keep*t.XY[i] + t.Far[i]*outcome*span
		t.Far[i] = t.Near[i] + blur*(t.Far[i]-t.Near[i])
		t.Near[i] = weight*x + blur*(t.Near[i]-weight*x)
		for _, other := range t.Features[:i+1] {
			t.XX[cell] = keep*t.XX[cell] + weight*x*other*span
			cell++
		}
	}
}

// solve improves the last weights by coordinate descent, each between 0 and 1.
func (t *trend) solve(w features, startup float64) features {
	// The ridge shares weight among windows that say the same thing.
	const sweeps, ridge = 10, 0.02
	xx := func(i, j int) float64 { return t.XX[max(i, j)*(max(i, j)+1)/2+min(i, j)] }
	// Outcomes still to come are taken to be as forecast. Left out, they would
	// lower the weights just as a large rise begins.
	awaited := t.rate(w) * startup / 2
	for range sweeps {
		for i := range w {
			rest := t.XY[i] + awaited*(t.Near[i]+t.Far[i])
			for j := range w {
				if j != i {
					rest -= xx(i, j) * w[j]
				}
			}
			w[i] = clamp(rest/(xx(i, i)*(1+ridge)+1), 0, 1)
		}
	}
	// Weights that add up to more than one would exaggerate a lasting change.
	total := 0.0
	for _, weight := range w[:surge] {
		total += weight
	}
	for i := range w[:surge] {
		w[i] /= max(1, total)
	}
	return w
}

// rate is the forecast, in arrivals a second above the patterns.
func (t *trend) rate(w features) float64 {
	sum := 0.0
	for i, x := range t.Features {
		sum += w[i] * x
	}
	return sum
}
