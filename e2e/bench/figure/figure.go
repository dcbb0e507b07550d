// Package figure prints what a benchmark measured: the median of its rounds, with their spread.
package figure

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Rounds is how often each measurement is repeated.
var Rounds = flag.Int("rounds", 3, "how often to repeat each measurement")

// Samples are repeated measurements of one thing.
type Samples []float64

// Add appends a sample.
func (s *Samples) Add(sample float64) { *s = append(*s, sample) }

// Quantile returns the sample below which that part of them lie.
func (s Samples) Quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[min(int(q*float64(len(s))), len(s)-1)]
}

// Over divides each round's sample by the same round's reference.
func (s Samples) Over(reference Samples) Samples {
	ratios := make(Samples, len(s))
	for i := range s {
		ratios[i] = s[i] / reference[i]
	}
	return ratios
}

func (s Samples) String() string {
	if len(s) == 1 {
		return short(s[0])
	}
	return fmt.Sprintf("%s (%s to %s)", short(s.Quantile(0.5)), short(slices.Min(s)), short(slices.Max(s)))
}

func short(n float64) string {
	if n >= 100 {
		return strconv.FormatFloat(n, 'f', 0, 64)
	}
	return strconv.FormatFloat(n, 'g', 3, 64)
}

// Print writes one row of results. Goal may be empty.
func Print(b *testing.B, what string, s Samples, goal string) {
	b.ReportMetric(0, "ns/op") // it would only time the set-up
	if goal != "" {
		goal = "goal: " + goal
	}
	fmt.Printf("  %-72s %-26s %s\n", what, s, goal)
}

// Megabytes reads one of a Linux process's memory figures, such as VmRSS or its peak, VmHWM.
func Megabytes(b *testing.B, pid int, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	var kilobytes float64
	if err == nil {
		_, err = fmt.Sscan(rest, &kilobytes)
	}
	if err != nil {
		b.Fatalf("read %s of process %d: %v", field, pid, err)
	}
	return kilobytes * 1024 / 1e6
}
