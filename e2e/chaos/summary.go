package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

type tally map[string]int

func (t tally) section(title string) string {
	var lines strings.Builder
	total := 0
	for _, name := range slices.Sorted(maps.Keys(t)) {
		fmt.Fprintf(&lines, "%8d  %s\n", t[name], name)
		total += t[name]
	}
	return fmt.Sprintf("%s: %d\n%s", title, total, &lines)
}

func summary(e *evidence, findings []finding) string {
	states, outcomes, faults, excused, broken := tally{}, tally{}, tally{}, tally{}, tally{}
	for _, j := range e.jobs {
		states[string(j.last.State)]++
		for _, a := range j.last.Attempts {
			outcomes[fmt.Sprintf("%s (%s)", a.Outcome, a.Reason)]++
		}
	}
	stalls := 0
	for _, f := range e.faults {
		if f.kind == stall {
			stalls++
		} else {
			faults[string(f.kind)]++
		}
	}
	for _, f := range findings {
		if f.excuse == "" {
			broken[string(f.rule)]++
		} else {
			excused[fmt.Sprintf("%s, after: %s", f.rule, f.excuse)]++
		}
	}
	pods := 0
	for _, s := range e.seen {
		pods += len(s.Runs)
	}
	cancels := count(e.jobs, func(j *job) bool { return !j.cancelled.IsZero() })
	return states.section("workloads") + outcomes.section("attempts") + fmt.Sprintf("pods: %d\ncancels: %d\nstalls of the test machine: %d\n", pods, cancels, stalls) +
		faults.section("faults") + excused.section("explained by a fault at that place and time") + broken.section("breaches")
}
