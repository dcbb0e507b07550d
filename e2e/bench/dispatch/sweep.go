package dispatch

import (
	"cmp"
	"fmt"
	"strings"
)

// Outcome is a setting and its score.
type Outcome struct {
	Setting string `json:"setting"`
	Score
}

// Rival is another dispatcher, and the settings to try it at.
type Rival struct {
	Name     string
	defaults design
	dials    []dial
}

// dial returns the designs that differ from one in a single setting.
type dial func(design) []design

func dialOf[T any](field func(*design) *T, values ...T) dial {
	return func(d design) []design {
		designs := make([]design, len(values))
		for i, value := range values {
			designs[i] = d
			*field(&designs[i]) = value
		}
		return designs
	}
}

// Rivals returns round-robin push, and Airbyte's launcher as it was in July 2024 and as it is in August 2026.
func Rivals() []Rival {
	var (
		slots    = dialOf(func(d *design) *int { return &d.slots }, 1, 2, 5, 10, 15, 20, 30, 50, 75, 100, 200, 400)
		noSlots  = dialOf(func(d *design) *int { return &d.slots }, never)
		timeout  = dialOf(func(d *design) *int { return &d.timeout }, minute, 2*minute, 3*minute, 4*minute, 6*minute, 10*minute, 15*minute)
		weighted = dialOf(func(d *design) *bool { return &d.weighted }, false, true)
		prompt   = dialOf(func(d *design) *bool { return &d.prompt }, false, true)
		skipDead = dialOf(func(d *design) *bool { return &d.skipDead }, false, true)
		pollSize = dialOf(func(d *design) *int { return &d.pollSize }, 1, 3, 10, 100)
		hideTime = dialOf(func(d *design) *int { return &d.hideTime }, 1, 5, 30, 300)
	)
	july := design{intake: compete, slots: 10, timeout: 15 * minute, claimDeadline: 2 * hour, launchDeadline: hour}
	today := design{
		intake: prefetch, onePod: true, slots: 10, timeout: 15 * minute,
		claimDeadline: 30 * minute, launchDeadline: 30 * minute, pollSize: 10, hideTime: 300,
	}
	pushed, polite := july, today
	pushed.intake, polite.intake = push, pollFree
	return []Rival{
		{"round-robin push", pushed, []dial{skipDead, weighted, prompt, slots, noSlots, timeout}},
		{"Airbyte 2024", july, []dial{prompt, slots, weighted, timeout}},
		{"Airbyte 2026", today, []dial{prompt, slots, weighted, hideTime, pollSize, timeout}},
		{"Airbyte 2026, free slots only", polite, []dial{prompt, slots, weighted, pollSize, timeout}},
	}
}

// Default scores the rival as it comes.
func (r Rival) Default(s Scenario) Outcome { return Outcome{r.defaults.String(), r.defaults.run(s)} }

// Best returns the setting with the lowest p95 wait, and of those the cheapest.
func (r Rival) Best(s Scenario) Outcome {
	best, score := r.search(func(d design) Score { return d.run(s) })
	return Outcome{best.String(), score}
}

// search turns one dial at a time until none helps. A short timeout pays only with many slots, and many
// slots only with a short timeout, so it starts from there as well as from the defaults.
func (r Rival) search(run func(design) Score) (design, Score) {
	scores := map[design]Score{}
	better := func(a, b design) bool {
		for _, d := range []design{a, b} {
			if _, known := scores[d]; !known {
				scores[d] = run(d)
			}
		}
		return scores[a].Compare(scores[b]) < 0
	}
	eager := r.defaults
	eager.slots, eager.timeout = 100, minute
	overall := r.defaults
	for _, best := range []design{r.defaults, eager} {
		for last := (design{}); last != best; {
			last = best
			for _, dial := range r.dials {
				for _, d := range dial(best) {
					if better(d, best) {
						best = d
					}
				}
			}
		}
		if better(best, overall) {
			overall = best
		}
	}
	return overall, scores[overall]
}

// Compare puts the lower p95 wait first, then the fewer node-hours.
func (s Score) Compare(o Score) int {
	return cmp.Or(cmp.Compare(s.P95, o.P95), cmp.Compare(s.NodeHours, o.NodeHours))
}

func (d design) String() string {
	parts := []string{fmt.Sprintf("%d slots", d.slots), fmt.Sprintf("timeout %d min", d.timeout/minute)}
	if d.slots == never {
		parts[0] = "unlimited slots"
	}
	add := func(applies bool, part string) {
		if applies {
			parts = append(parts, part)
		}
	}
	add(d.pollSize > 0, fmt.Sprintf("poll %d", d.pollSize))
	add(d.hideTime > 0 && d.intake == prefetch, fmt.Sprintf("hide %d s", d.hideTime))
	add(d.weighted, "weighted")
	add(d.skipDead, "skips dead")
	add(d.prompt, "short launch deadline")
	return strings.Join(parts, ", ")
}
