// Package demo submits a spike of data syncs, shows them spreading over the clusters, and checks
// the records that arrived. A sync is three pods that pass records to each other over TCP.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/towline/towline/controlplane/api"
)

const (
	// patience is far more than the demo needs, and ends one that is stuck.
	patience      = 5 * time.Minute
	lookInterval  = 250 * time.Millisecond
	looksPerPrint = 4
)

// Run needs an idle control plane whose clusters can run binary, which is towline's own path.
func Run(ctx context.Context, client *api.Client, binary string, out io.Writer) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("the syncs did not end within %s", patience))
	defer cancel()
	clusters, err := client.ListClusters(ctx)
	if err != nil {
		return err
	}
	specs := make([]api.Spec, syncs)
	for i := range specs {
		if specs[i], err = syncSpec(binary, i); err != nil {
			return err
		}
	}
	introduce(out, specs, clusters)
	began := time.Now()
	workloads, err := client.SubmitBatch(ctx, specs)
	if err != nil {
		return err
	}
	if err := follow(ctx, client, clusters, began, out); err != nil {
		return err
	}
	took := time.Since(began)
	for i := range workloads {
		if workloads[i], err = client.Get(ctx, workloads[i].ID); err != nil {
			return err
		}
	}
	summarize(out, workloads, clusters)
	if err := check(workloads, clusters); err != nil {
		return errors.Join(errors.New("the demo failed"), err)
	}
	_, err = fmt.Fprintf(out, "\nAll %d syncs succeeded in %.0f s, and none left its region.\n"+
		"All %d records arrived: each destination's checksum matches what its source sent.\n"+
		"Next, `towline dev` keeps this stack up for your own workloads.\n",
		len(workloads), took.Seconds(), len(workloads)*recordsPerSync)
	return err
}

func room(c api.Cluster) int { return int(c.Report.MilliCPU / 1000 / cpusPerSync) }

func introduce(out io.Writer, specs []api.Spec, clusters []api.Cluster) {
	wanted, total := map[string]int{}, 0
	for _, spec := range specs {
		wanted[spec.ClusterSelector[regionLabel]]++
	}
	for _, c := range clusters {
		total += room(c)
	}
	fmt.Fprintf(out, "Submitting %d syncs at once, where %d fit: %d must stay in eu, %d in us, and %d may run anywhere.\n"+
		"Each is a source, an orchestrator and a destination, of 1 CPU each, that start together or not at all.\n\n",
		len(specs), total, wanted["eu"], wanted["us"], wanted[anywhere])
}

// follow prints a line a second until every sync has ended.
func follow(ctx context.Context, client *api.Client, clusters []api.Cluster, began time.Time, out io.Writer) error {
	const row = "%5v  %6v  %s%4v\n"
	var names strings.Builder
	for _, c := range clusters {
		fmt.Fprintf(&names, "%-*s", room(c)+barMargin, c.Name)
	}
	fmt.Fprintf(out, row, "TIME", "QUEUED", names.String(), "DONE")
	for look := 1; ; look++ {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(lookInterval):
		}
		page, err := client.List(ctx, api.ListOptions{Limit: syncs})
		if err != nil {
			return err
		}
		done := count(page.Items, func(w api.Workload) bool { return w.State.Final() })
		if done == syncs || look%looksPerPrint == 0 {
			queued := count(page.Items, func(w api.Workload) bool { return w.State == api.Queued })
			fmt.Fprintf(out, row, time.Since(began).Round(time.Second), queued, bars(page.Items, clusters), done)
		}
		if done == syncs {
			fmt.Fprintln(out, "       # running   . free room   +N claimed, with no container started yet")
			return nil
		}
	}
}

const barMargin = len("[] +NN  ")

// bars draws each cluster's room, and what fills it.
func bars(workloads []api.Workload, clusters []api.Cluster) string {
	var line strings.Builder
	for _, c := range clusters {
		in := func(state api.State) int {
			return count(workloads, func(w api.Workload) bool { return w.Cluster == c.Name && w.State == state })
		}
		running := in(api.Running)
		bar := "[" + strings.Repeat("#", running) + strings.Repeat(".", max(room(c)-running, 0)) + "]"
		if claimed := in(api.Claimed); claimed > 0 {
			bar += fmt.Sprintf(" +%d", claimed)
		}
		fmt.Fprintf(&line, "%-*s", room(c)+barMargin, bar)
	}
	return line.String()
}

func summarize(out io.Writer, workloads []api.Workload, clusters []api.Cluster) {
	const row = "%-7v  %-6v  %4v  %8v  %8v  %8v\n"
	fmt.Fprintf(out, "\n"+row, "CLUSTER", "REGION", "ROOM", "EU SYNCS", "US SYNCS", "ANYWHERE")
	for _, c := range clusters {
		ran := func(region string) int {
			return count(workloads, func(w api.Workload) bool { return w.Cluster == c.Name && w.ClusterSelector[regionLabel] == region })
		}
		fmt.Fprintf(out, row, c.Name, c.Labels[regionLabel], room(c), ran("eu"), ran("us"), ran(anywhere))
	}
}

func count(workloads []api.Workload, matches func(api.Workload) bool) (n int) {
	for _, w := range workloads {
		if matches(w) {
			n++
		}
	}
	return n
}
