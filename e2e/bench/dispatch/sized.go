package dispatch

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/towline/towline/e2e/bench/trace"
)

// Sized is a trace of single pods with their sizes, on a sample of real nodes. The trace's days
// are laid over each other to make a queue. It also counts the rows that it leaves out, for having
// an empty cell or fitting not even the largest node.
func Sized(jobs, nodes io.Reader, hours int, seed uint64) (s Scenario, skipped int, err error) {
	sizes, err := readNodes(nodes)
	if err != nil {
		return s, 0, fmt.Errorf("nodes: %w", err)
	}
	rng := rand.New(rand.NewPCG(seed, 1))
	site := func(least, most int) Site {
		sample := make([]Size, most)
		for i := range sample {
			sample[i] = sizes[rng.IntN(len(sizes))]
		}
		return Site{Nodes: sample, Least: least}
	}
	// The cluster that works can have the largest node, so that every job can run somewhere.
	largest := slices.MaxFunc(sizes, func(a, b Size) int { return cmp.Or(cmp.Compare(a.CPUs, b.CPUs), cmp.Compare(a.GiB, b.GiB)) })
	large := site(2, 39)
	large.Nodes = append(large.Nodes, largest)
	s = newScenario(hours, large, site(2, 20), site(3, 10))

	rows, err := trace.Columns(jobs, "submit_s", "duration_s", "cpu", "memory_gib")
	if err != nil {
		return s, 0, fmt.Errorf("jobs: %w", err)
	}
	shapes := map[Size]int{}
	for _, row := range rows {
		size := Size{row[2], row[3]}
		if slices.ContainsFunc(row, math.IsNaN) || size.CPUs > largest.CPUs || size.GiB > largest.GiB {
			skipped++
			continue
		}
		if _, known := shapes[size]; !known {
			shapes[size], s.Shapes = len(s.Shapes), append(s.Shapes, Shape{size})
		}
		if submit := int(math.Mod(row[0], trace.Day)); submit < s.Length {
			s.Jobs = append(s.Jobs, Job{submit, int(math.Ceil(min(row[1], hour))), shapes[size]})
		}
	}
	slices.SortStableFunc(s.Jobs, func(a, b Job) int { return cmp.Compare(a.Submit, b.Submit) })
	if len(s.Jobs) == 0 || s.Jobs[len(s.Jobs)-1].Submit < s.Warmup {
		return s, 0, fmt.Errorf("jobs: none with a duration and a size arrives between hours %d and %d of a day", s.Warmup/hour, hours)
	}
	return s, skipped, nil
}

func readNodes(r io.Reader) ([]Size, error) {
	const most = 1e6
	rows, err := trace.Columns(r, "cpu", "memory_gib")
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, errors.New("no rows below the header")
	}
	sizes := make([]Size, len(rows))
	for i, row := range rows {
		if !(min(row[0], row[1]) > 0 && max(row[0], row[1]) <= most) {
			return nil, fmt.Errorf("row %d: cpu and memory_gib must be above 0 and at most %.0f", i+1, most)
		}
		sizes[i] = Size{row[0], row[1]}
	}
	return sizes, nil
}
