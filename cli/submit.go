package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/towline/towline/cli/manifest"
	"github.com/towline/towline/controlplane/api"
)

// Submit is `towline submit`.
type Submit struct {
	Filename        []string          `short:"f" required:"" sep:"none" placeholder:"FILE" predictor:"file" help:"A YAML or JSON file, a folder of them, or - for standard input. May be repeated."`
	Queue           string            `placeholder:"NAME" predictor:"queue" help:"The queue, for documents that name none."`
	ClusterSelector map[string]string `mapsep:"," placeholder:"KEY=VALUE" help:"Add to every document's clusterSelector."`
	DryRun          DryRun            `help:"Check the files and submit nothing. With --dry-run=server, the control plane checks them too and says what each would wait for."`
	Waiting
	Common
}

const (
	// maxBatchBytes keeps a request quick, and well within the control plane's limit.
	maxBatchBytes = api.MaxBatchBytes / 4
	// maxComplaints bounds the bad documents, and the notes, that are shown.
	maxComplaints = 10
)

func (c *Submit) Run(ctx context.Context, t *Terminal) error {
	workloads, err := readWorkloads(t, c.Filename, "nothing was submitted", func(spec *api.Spec) error {
		return completeSpec(spec, c.Queue, c.ClusterSelector)
	})
	if err != nil {
		return err
	}
	if c.DryRun != "" && c.DryRun != dryRunServer {
		return printDryRun(c.printer(t), workloads)
	}
	return c.run(t, func(s *session) error {
		if c.DryRun == dryRunServer {
			return s.rehearse(ctx, workloads)
		}
		stored, err := s.submitAll(ctx, workloads)
		return c.report(ctx, s, stored, len(workloads), err)
	})
}

// readWorkloads returns workloads that complete accepts, or the outcome with the faults of every bad one.
func readWorkloads(t *Terminal, paths []string, outcome string, complete func(*api.Spec) error) ([]manifest.Workload, error) {
	documents, err := manifest.Read(paths, t.In)
	if err != nil {
		return nil, err
	}
	workloads := make([]manifest.Workload, len(documents))
	var faults []error
	var notes []string
	for i := 0; i < len(documents) && len(faults) < maxComplaints; i++ {
		w, err := documents[i].Workload()
		if err == nil {
			err = w.Explain(complete(&w.Spec))
		}
		if err != nil {
			faults = append(faults, err)
		}
		workloads[i], notes = w, append(notes, w.Notes...)
	}
	if len(faults) > 0 {
		return nil, refuse(outcome, faults)
	}
	t.sayNotes(notes)
	return workloads, nil
}

func refuse(outcome string, faults []error) error {
	return fmt.Errorf("%s; correct this and try again:\n%w", outcome, errors.Join(faults...))
}

func (t *Terminal) sayNotes(notes []string) {
	for _, note := range notes[:min(len(notes), maxComplaints)] {
		t.say("Note: %s", note)
	}
	if len(notes) > maxComplaints {
		t.say("And %d more notes.", len(notes)-maxComplaints)
	}
}

// completeSpec applies the flags and the defaults, and validates. A flag never overrules a document.
func completeSpec(spec *api.Spec, queue string, clusterSelector map[string]string) error {
	if queue != "" && spec.Queue != "" && spec.Queue != queue {
		return fmt.Errorf("its queue is %q, but --queue or TOWLINE_QUEUE says %q", spec.Queue, queue)
	}
	spec.Queue = cmp.Or(spec.Queue, queue)
	if len(clusterSelector) > 0 {
		selector := maps.Clone(clusterSelector)
		for key, own := range spec.ClusterSelector {
			if given, ok := selector[key]; ok && given != own {
				return fmt.Errorf("its clusterSelector has %s=%s, but --cluster-selector says %s=%s", key, own, key, given)
			}
			selector[key] = own
		}
		spec.ClusterSelector = selector
	}
	spec.SetDefaults()
	return spec.Validate()
}

func specsOf(workloads []manifest.Workload) []api.Spec {
	specs := make([]api.Spec, len(workloads))
	for i := range workloads {
		specs[i] = workloads[i].Spec
	}
	return specs
}

// submitAll returns what was stored, even with an error. It repeats no call, since a workload
// with no idempotency key would run twice.
func (s *session) submitAll(ctx context.Context, workloads []manifest.Workload) (stored []api.Workload, err error) {
	for rest := workloads; len(rest) > 0; {
		batch := rest[:batchLength(rest)]
		reply, err := s.submit(ctx, batch)
		if err != nil {
			return stored, fmt.Errorf("%w\n%s", locate(err, batch), aftermath(err, len(stored), batch))
		}
		stored, rest = append(stored, reply...), rest[len(batch):]
	}
	return stored, nil
}

func (s *session) submit(ctx context.Context, batch []manifest.Workload) ([]api.Workload, error) {
	if len(batch) > 1 {
		return ask(ctx, s, s.client.SubmitBatch, specsOf(batch))
	}
	stored, err := ask(ctx, s, s.client.Submit, batch[0].Spec)
	return []api.Workload{stored}, err
}

// batchLength is how many of the first workloads fit in one request.
func batchLength(workloads []manifest.Workload) int {
	size := 0
	for i := range workloads {
		data, _ := json.Marshal(workloads[i].Spec) // validation has done this once
		if size += len(data); i == api.MaxBatchItems || size > maxBatchBytes {
			return i
		}
	}
	return len(workloads)
}

// locate turns the control plane's complaints about a batch's items into ones about their documents.
func locate(err error, batch []manifest.Workload) error {
	problem, ok := errors.AsType[*api.Problem](err)
	if !ok || len(problem.Errors) == 0 {
		return err
	}
	located := []error{errors.New(cmp.Or(problem.Detail, problem.Title))}
	for _, e := range problem.Errors {
		item := 0
		if _, scanErr := fmt.Sscanf(e.Location, "items[%d]", &item); scanErr == nil && item >= 0 && item < len(batch) {
			_, path, _ := strings.Cut(e.Location, "].")
			e.Location = cmp.Or(path, "body")
		} else if len(batch) > 1 {
			return err
		}
		located = append(located, batch[item].Explain(&api.Problem{Errors: []api.FieldError{e}}))
	}
	return errors.Join(located...)
}

// aftermath says what a failed batch leaves stored.
func aftermath(err error, stored int, batch []manifest.Workload) string {
	var sentences []string
	if stored > 0 {
		sentences = append(sentences, fmt.Sprintf("The first %d workloads were submitted, and are printed above.", stored))
	}
	switch {
	case outcomeUnknown(err):
		sentences = append(sentences, fmt.Sprintf("The %d from %s on may have been submitted: look in `towline list`. "+
			"With an idempotencyKey in each, it is safe to submit again.", len(batch), batch[0].Document))
	case stored > 0:
		sentences = append(sentences, fmt.Sprintf("None from %s on was submitted.", batch[0].Document))
	default:
		sentences = append(sentences, "Nothing was submitted.")
	}
	return strings.Join(sentences, " ")
}
