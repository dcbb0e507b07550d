package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/towline/towline/e2e/bench/dispatch"
)

type dispatchCmd struct {
	Jobs   *os.File `and:"sized" placeholder:"FILE" help:"Replay this instead of the hourly spike: CSV with the columns submit_s, duration_s, cpu and memory_gib."`
	Nodes  *os.File `and:"sized" placeholder:"FILE" help:"The nodes to draw clusters from for --jobs: CSV with the columns cpu and memory_gib."`
	JSON   bool     `help:"Print JSON."`
	Hours  int      `default:"24" help:"Hours to replay. The first sixth is not scored."`
	Seed   uint64   `default:"1" help:"Seed for the spike, or for the draw of nodes."`
	Faults bool     `default:"true" negatable:"" help:"One cluster cannot grow, and one dies."`
	Sweep  bool     `default:"true" negatable:"" help:"Search for each rival's best setting."`
}

// dispatchRow is one dispatcher at one setting.
type dispatchRow struct {
	Dispatcher string `json:"dispatcher"`
	Swept      bool   `json:"swept"`
	dispatch.Outcome
}

func (c dispatchCmd) Validate() error {
	if c.Hours < 1 || c.Hours > 24 {
		return errors.New("--hours must be from 1 to 24")
	}
	return nil
}

func (c dispatchCmd) Run(out io.Writer) error {
	s, err := c.scenario()
	if err != nil {
		return err
	}
	if !c.Faults {
		s = s.Healthy()
	}
	rows := []dispatchRow{{"Towline", false, dispatch.Towline(s)}}
	for _, rival := range dispatch.Rivals() {
		rows = append(rows, dispatchRow{rival.Name, false, rival.Default(s)})
		if c.Sweep {
			rows = append(rows, dispatchRow{rival.Name, true, rival.Best(s)})
		}
	}
	if c.JSON {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(rows)
	}
	return printDispatchRows(out, rows)
}

func (c dispatchCmd) scenario() (dispatch.Scenario, error) {
	if c.Jobs == nil {
		return dispatch.Spike(c.Hours, c.Seed), nil
	}
	defer c.Jobs.Close()
	defer c.Nodes.Close()
	s, skipped, err := dispatch.Sized(c.Jobs, c.Nodes, c.Hours, c.Seed)
	if skipped > 0 {
		fmt.Fprintf(os.Stderr, "Left out %d jobs that have an empty cell or fit no node.\n", skipped)
	}
	return s, err
}

func printDispatchRows(out io.Writer, rows []dispatchRow) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "DISPATCHER\tP50\tP95\tP99\tP95 WITH WARM-UP\tNODE-HOURS\tCPU-HOURS\tFAILED\tFAILED ATTEMPTS\tSTRANDED\tNOT RUNNING\tSETTING")
	for _, r := range rows {
		if r.Swept {
			r.Setting = "best: " + r.Setting
		}
		fmt.Fprintf(table, "%s\t%ds\t%ds\t%ds\t%ds\t%.0f\t%.0f\t%d\t%d\t%.2f%%\t%.2f%%\t%s\n", r.Dispatcher, r.P50, r.P95, r.P99, r.P95WithWarmup,
			r.NodeHours, r.CPUHours, r.Failed, r.FailedAttempts, 100*r.Stranded, 100*r.NotRunning, r.Setting)
	}
	towline, best := rows[0], slices.MinFunc(rows[1:], func(a, b dispatchRow) int { return a.Compare(b.Score) })
	fmt.Fprintf(table, "\nSimulated. Towline has %.2f times the p95 wait of the best rival (%s), at %.2f times its node-hours.\n",
		float64(towline.P95)/float64(best.P95), best.Dispatcher, towline.NodeHours/best.NodeHours)
	return table.Flush()
}
