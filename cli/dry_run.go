package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/alecthomas/kong"

	"github.com/towline/towline/cli/manifest"
	"github.com/towline/towline/controlplane/api"
)

// DryRun is a flag that stands alone or, as in kubectl, says who checks. It is empty if it was not given.
type DryRun string

const (
	dryRunClient DryRun = "client"
	dryRunServer DryRun = "server"
)

// IsBool tells kong that the flag needs no value.
func (DryRun) IsBool() bool { return true }

// Decode reads the flag for kong.
func (d *DryRun) Decode(c *kong.DecodeContext) error {
	value := "true"
	if c.Scan.Peek().Type == kong.FlagValueToken {
		value = c.Scan.Pop().String()
	}
	switch *d = DryRun(value); *d {
	case "true", "1", dryRunClient, dryRunServer:
	case "false", "0", "none":
		*d = ""
	default:
		return fmt.Errorf("must be client or server, or stand alone, but is %q", value)
	}
	return nil
}

const notSubmitted = "Valid, and not submitted (dry run)."

func printDryRun(p printer, workloads []manifest.Workload) error {
	defer p.say(notSubmitted)
	if p.format == formatID {
		return nil
	}
	return view[api.Spec]{
		header: []string{"QUEUE", "PODS", "NAME"},
		row: func(spec api.Spec) []string {
			members := 0
			for _, pod := range spec.Pods {
				members += pod.Count()
			}
			return []string{spec.Queue, strconv.Itoa(members), spec.Name}
		},
	}.print(p, specsOf(workloads)...)
}

// rehearse prints what the control plane would make of workloads.
func (s *session) rehearse(ctx context.Context, workloads []manifest.Workload) error {
	var answers []api.Workload
	for rest := workloads; len(rest) > 0; {
		batch := rest[:batchLength(rest)]
		reply, err := ask(ctx, s, s.client.DryRun, specsOf(batch))
		if err != nil {
			return locate(err, batch)
		}
		answers, rest = append(answers, reply...), rest[len(batch):]
	}
	defer s.say(notSubmitted)
	if s.format == formatID {
		return nil
	}
	return view[api.Workload]{
		header: []string{"QUEUE", "REASON", "SAME-AS", "NAME"},
		row:    func(w api.Workload) []string { return []string{w.Queue, string(w.Reason), w.ID, w.Name} },
	}.print(s.printer, answers...)
}
