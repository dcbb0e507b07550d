package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/towline/towline/e2e/bench/baseline"
	"github.com/towline/towline/e2e/bench/replay"
	"github.com/towline/towline/e2e/bench/trace"
)

type scalerCmd struct {
	Trace     *os.File      `required:"" placeholder:"FILE" help:"CSV with the columns submit_s and duration_s, or t_s and count. - is standard input."`
	JSON      bool          `help:"Print JSON."`
	From      float64       `help:"Days to skip at the start of the trace."`
	Days      float64       `default:"5" help:"Days to replay. The first day, or fifth if that is shorter, is not scored."`
	Target    time.Duration `default:"30s" help:"The p95 wait to stay within."`
	Startup   time.Duration `default:"120s" help:"How long a new consumer takes to start working."`
	Seed      uint64        `default:"1" help:"Seed for the times and durations in a trace of counts."`
	Plot      string        `placeholder:"FILE" help:"Also draw demand, consumers and waits to an SVG file."`
	Baselines bool          `default:"true" negatable:"" help:"Sweep the other autoscalers."`
}

// scalerRow is one policy at one setting.
type scalerRow struct {
	Policy string `json:"policy"`
	baseline.Outcome
}

func (c scalerCmd) Validate() error {
	if !(c.From >= 0) {
		return errors.New("--from must not be negative")
	}
	if c.Target <= 0 || c.Target > time.Hour || c.Startup <= 0 || c.Startup > time.Hour {
		return errors.New("--target and --startup must be above 0 and at most 1h")
	}
	return validateDays(c.Days)
}

func (c scalerCmd) Run(out io.Writer) error {
	defer c.Trace.Close()
	t, err := trace.Read(c.Trace, trace.Window{From: c.From * trace.Day, Length: c.Days * trace.Day}, c.Seed)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Trace.Name(), err)
	}
	if t.Skipped > 0 {
		fmt.Fprintf(os.Stderr, "Left out %d jobs that have no duration.\n", t.Skipped)
	}
	s := replay.Scenario{Trace: t, Startup: c.Startup.Seconds(), TargetWait: c.Target.Seconds()}
	if t.Jobs[len(t.Jobs)-1].Submit < s.Warmup() {
		return fmt.Errorf("%s: nothing to score: every job arrives in the warm-up, the first %g s", c.Trace.Name(), s.Warmup())
	}

	if c.Plot != "" {
		if err := os.WriteFile(c.Plot, scalerFigure(s).SVG(), 0o644); err != nil {
			return err
		}
	}

	towline := baseline.Candidate{Setting: "default", Policy: replay.NewTowline(s)}
	rows := []scalerRow{{"towline", towline.Run(s)}}
	if c.Baselines {
		rows = append(rows, baselineRows(s)...)
	}
	if c.JSON {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(rows)
	}
	return printScalerRows(out, rows)
}

func baselineRows(s replay.Scenario) []scalerRow {
	var rows []scalerRow
	add := func(policy, kind string, o baseline.Outcome) {
		o.Setting = kind + ": " + o.Setting
		rows = append(rows, scalerRow{policy, o})
	}
	for _, family := range baseline.Families(s) {
		if family.Default.Policy != nil {
			add(family.Name, "default", family.Default.Run(s))
		}
		add(family.Name, "best", family.Best(s))
	}
	return rows
}

func printScalerRows(out io.Writer, rows []scalerRow) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "POLICY\tCONSUMER-SECONDS\tIDLE/BUSY\tP95 WAIT\tP99 WAIT\tSETTING")
	for _, r := range rows {
		fmt.Fprintf(table, "%s\t%.0f\t%.3f\t%.1fs\t%.1fs\t%s\n", r.Policy, r.ConsumerSeconds,
			r.IdleSeconds/max(1, r.ConsumerSeconds-r.IdleSeconds), r.P95WaitSeconds, r.P99WaitSeconds, r.Setting)
	}
	return table.Flush()
}
