package trace

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

var (
	jobColumns   = []string{"submit_s", "duration_s"}
	countColumns = []string{"t_s", "count"}
)

type row struct {
	line        int
	time, value float64
}

// Read returns a window of a CSV trace, moved to start at second 0.
//
// With the columns submit_s and duration_s, a row is a job. With t_s and
// count, a row is the arrivals in one interval, and seed draws their times and
// durations.
func Read(r io.Reader, w Window, seed uint64) (Trace, error) {
	file, err := readTable(r, jobColumns, countColumns)
	if err != nil {
		return Trace{}, err
	}
	rows := make([]row, len(file.lines))
	for i, line := range file.lines {
		if rows[i] = (row{line, file.values[2*i], file.values[2*i+1]}); math.IsNaN(rows[i].time) {
			return Trace{}, fmt.Errorf("line %d: %s is missing", line, file.names[0])
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.time, b.time) })
	// Times may count from any origin, such as 1970. Whole hours keep the phase.
	origin := math.Floor(rows[0].time/Hour) * Hour
	for i := range rows {
		rows[i].time -= origin
	}

	var t Trace
	if slices.Equal(file.names, jobColumns) {
		t = fromJobs(rows, w)
	} else if t, err = fromCounts(rows, w, seed); err != nil {
		return Trace{}, err
	}
	if len(t.Jobs) == 0 {
		return Trace{}, fmt.Errorf("no jobs between day %g and day %g of a trace of %.2f days",
			w.From/Day, (w.From+w.Length)/Day, t.Length/Day)
	}
	t.Length = min(t.Length-w.From, w.Length)
	return t, nil
}

func fromJobs(rows []row, w Window) Trace {
	t := Trace{Length: math.Floor(rows[len(rows)-1].time) + 1}
	for _, r := range rows {
		switch {
		case !w.holds(r.time):
		case math.IsNaN(r.value):
			t.Skipped++
		default:
			t.Jobs = append(t.Jobs, Job{r.time - w.From, min(r.value, maxDuration)})
		}
	}
	return t
}

func fromCounts(rows []row, w Window, seed uint64) (Trace, error) {
	if len(rows) < 2 {
		return Trace{}, errors.New("a trace of counts needs two rows to show its interval")
	}
	interval, total := math.Inf(1), 0.0
	for i, r := range rows {
		if r.value != math.Trunc(r.value) {
			return Trace{}, fmt.Errorf("line %d: count must be a whole number", r.line)
		}
		if i > 0 {
			if r.time == rows[i-1].time {
				return Trace{}, fmt.Errorf("line %d: t_s repeats line %d", r.line, rows[i-1].line)
			}
			interval = min(interval, r.time-rows[i-1].time)
		}
		if w.holds(r.time) {
			total += r.value
		}
	}
	if total > MaxJobs {
		return Trace{}, fmt.Errorf("the trace has %.0f jobs and the limit is %d: replay fewer days", total, MaxJobs)
	}

	rng := rand.New(rand.NewPCG(seed, 0))
	t := Trace{Jobs: make([]Job, 0, int(total)), Length: rows[len(rows)-1].time + interval}
	for _, r := range rows {
		if !w.holds(r.time) {
			continue
		}
		for range int(r.value) {
			submit := r.time + interval*rng.Float64()
			duration := min(meanRateDuration*rng.ExpFloat64(), maxDuration)
			if w.holds(submit) {
				t.Jobs = append(t.Jobs, Job{submit - w.From, duration})
			}
		}
	}
	sortJobs(t.Jobs)
	return t, nil
}

// Write prints a trace as Read takes it.
func Write(w io.Writer, t Trace) error {
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, strings.Join(jobColumns, ","))
	for _, job := range t.Jobs {
		fmt.Fprintf(out, "%.2f,%.2f\n", job.Submit, job.Duration)
	}
	return out.Flush()
}
