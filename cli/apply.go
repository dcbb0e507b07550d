package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/cli/manifest"
	"github.com/towline/towline/controlplane/api"
)

// Apply is `towline apply`.
type Apply struct {
	Filename []string `short:"f" required:"" sep:"none" placeholder:"FILE" predictor:"file" help:"A YAML or JSON file, a folder of them, or - for standard input. May be repeated."`
	DryRun   DryRun   `help:"Say what would change, and change nothing. --dry-run=client only checks the files, and needs no control plane."`
	Common
}

const nothingChanged = "nothing was changed"

// change is what applying one document does.
type change struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Result string `json:"result"`
	// Fields are the paths that differ. Their values are left out, since some are secrets.
	Fields []string `json:"fields,omitempty"`

	document manifest.Document
	write    func(context.Context) error
	// advice is said once it is written.
	advice string
}

// A change's results.
const (
	resultValid      = "valid"
	resultCreated    = "created"
	resultConfigured = "configured"
	resultUnchanged  = "unchanged"
)

var changeView = view[change]{
	header: []string{"OBJECT", "RESULT", "FIELDS"},
	row: func(c change) []string {
		return []string{strings.ToLower(c.Kind) + "/" + c.Name, c.Result, strings.Join(c.Fields, ", ")}
	},
}

func (c *Apply) Run(ctx context.Context, t *Terminal) error {
	objects, err := c.read(t)
	if err != nil {
		return err
	}
	if c.DryRun == dryRunClient {
		changes := make([]change, len(objects))
		for i, o := range objects {
			changes[i] = change{Kind: o.Kind, Name: o.Name, Result: resultValid}
		}
		return changeView.printPage(c.printer(t), api.Page[change]{Items: changes})
	}
	return c.run(t, func(s *session) error {
		changes, err := s.plan(ctx, objects, c.DryRun == "")
		if err != nil {
			return err
		}
		if c.DryRun != "" {
			defer s.say("Nothing was changed (dry run).")
			return changeView.printPage(s.printer, api.Page[change]{Items: changes})
		}
		return s.carryOut(ctx, changes)
	})
}

// read returns valid objects with their defaults, in the order to apply them, or the faults of every bad one.
func (c *Apply) read(t *Terminal) ([]manifest.Object, error) {
	documents, err := manifest.Read(c.Filename, t.In)
	if err != nil {
		return nil, err
	}
	var objects []manifest.Object
	var faults []error
	seen := map[manifest.Head]manifest.Document{}
	for i := 0; i < len(documents) && len(faults) < maxComplaints; i++ {
		o, err := documents[i].Object()
		if err == nil {
			err = o.Explain(kinds[o.Kind].complete(&o))
		}
		if first, twice := seen[o.Head]; err == nil && twice {
			err = fmt.Errorf("%s: the %s %s is also set at %s", o.Document, o.Kind, o.Name, first)
		}
		if err != nil {
			faults = append(faults, err)
		}
		objects, seen[o.Head] = append(objects, o), o.Document
	}
	if len(faults) > 0 {
		return nil, refuse(nothingChanged, faults)
	}
	slices.SortStableFunc(objects, func(a, b manifest.Object) int { return kinds[a.Kind].order - kinds[b.Kind].order })
	return objects, nil
}

// plan compares objects with what the control plane has. A dry run needs only the right to read.
func (s *session) plan(ctx context.Context, objects []manifest.Object, willWrite bool) ([]change, error) {
	me, err := ask(ctx, s, func(ctx context.Context, _ struct{}) (api.Identity, error) { return s.client.WhoAmI(ctx) }, struct{}{})
	if err != nil {
		return nil, err
	}
	changes := make([]change, len(objects))
	for i, o := range objects {
		if willWrite && !mayApply(me.Token, o) {
			return nil, fmt.Errorf("%s: %s: this %s token may not set the %s %s\n"+
				"Clusters and queues need an administrator's token. A schedule may also use a submitter's for its queue",
				nothingChanged, o.Document, me.Token.Role, o.Kind, o.Name)
		}
		if changes[i], err = kinds[o.Kind].plan(ctx, s, o); err != nil {
			return nil, fmt.Errorf("%s: %w", nothingChanged, o.Explain(err))
		}
	}
	return changes, nil
}

// mayApply only saves a file from being half applied. The control plane decides.
func mayApply(token api.Token, o manifest.Object) bool {
	return token.Role == api.RoleAdmin ||
		token.Role == api.RoleSubmitter && o.Kind == manifest.KindSchedule && slices.Contains(token.Queues, o.Schedule.Workload.Queue)
}

// carryOut writes changes until one fails, and prints those that are done.
func (s *session) carryOut(ctx context.Context, changes []change) (err error) {
	for i, c := range changes {
		if c.Result == resultUnchanged {
			continue
		}
		if err = c.write(ctx); err != nil {
			changes = changes[:i]
			err = fmt.Errorf("%w\nThe %d before it were applied. It is safe to run the command again.", c.document.Explain(err), i) //nolint:staticcheck // sentences for people
			break
		}
	}
	if len(changes) > 0 {
		err = cmp.Or(err, changeView.printPage(s.printer, api.Page[change]{Items: changes}))
	}
	for _, c := range changes {
		if c.advice != "" {
			s.say("%s", c.advice)
		}
	}
	return err
}
