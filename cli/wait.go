package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/towline/towline/controlplane/api"
)

// Wait is `towline wait`.
type Wait struct {
	IDs     []string      `arg:"" name:"id" predictor:"workload" help:"A workload's id, or a unique prefix of it."`
	Timeout time.Duration `placeholder:"DURATION" help:"Give up after this long. The workloads go on."`
	Common
}

// progressInterval is how often a wait looks for news. An end is heard of at once.
const progressInterval = time.Second

func (c *Wait) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error {
		ctx, cancel := withLimit(ctx, c.Timeout)
		defer cancel()
		// Read all first, so that a mistyped id is not found only hours later.
		workloads := make([]api.Workload, len(c.IDs))
		for i, id := range c.IDs {
			var err error
			if workloads[i], err = keepAsking(ctx, s, s.client.Get, id); err != nil {
				return gaveUp(ctx, adviseIfMissing(err, "list"), "`towline wait "+id+"` waits again")
			}
		}
		err := s.awaitAll(ctx, workloads, 0)
		return cmp.Or(workloadView.print(s.printer, workloads...), err)
	})
}

// Waiting holds the flags of a command that makes workloads, and may wait for them.
type Waiting struct {
	Wait    bool          `help:"Wait for the workloads to end, and exit as 'towline wait' does."`
	Timeout time.Duration `placeholder:"DURATION" help:"With --wait, give up after this long. The workloads go on."`
}

// report prints what was stored of so many workloads, and waits for them unless storing ended in err.
// People get the ids at once. Programs get one document, and so only after any wait.
func (c Waiting) report(ctx context.Context, s *session, stored []api.Workload, requested int, err error) error {
	if len(stored) > 0 && !s.forPrograms() {
		err = cmp.Or(err, workloadView.print(printer{s.Terminal, formatID}, stored...))
	}
	if err == nil && c.Wait {
		err = s.awaitAll(ctx, stored, c.Timeout)
	}
	if s.forPrograms() {
		return cmp.Or(s.printWorkloads(stored, requested), err)
	}
	return err
}

// awaitAll brings workloads up to their final states, and fails unless all succeeded.
func (s *session) awaitAll(ctx context.Context, workloads []api.Workload, limit time.Duration) error {
	ctx, cancel := withLimit(ctx, limit)
	defer cancel()
	ended := map[api.State]int{}
	for i := range workloads {
		w, prefix := &workloads[i], ""
		if len(workloads) > 1 {
			prefix = fmt.Sprintf("[%d/%d] ", i+1, len(workloads))
		}
		if err := s.await(ctx, w, prefix); err != nil {
			return gaveUp(ctx, err, "nothing was cancelled, and `towline wait "+w.ID+"` waits again")
		}
		ended[w.State]++
	}
	for _, w := range workloads {
		if w.State == api.Failed {
			return exit(ExitFailed, "%d of %d failed; see `towline get %s`", ended[api.Failed], len(workloads), w.ID)
		}
	}
	if ended[api.Cancelled] > 0 {
		return exit(ExitCancelled, "%d of %d cancelled", ended[api.Cancelled], len(workloads))
	}
	return nil
}

// await updates w until it ends, and says each change.
func (s *session) await(ctx context.Context, w *api.Workload, prefix string) error {
	read := func(ctx context.Context, id string) (api.Workload, error) {
		return s.client.Await(ctx, id, min(progressInterval, s.timeout/2))
	}
	for shown := ""; ; {
		if now := progress(*w); now != shown {
			s.say("%s %s%s", time.Now().Format(time.TimeOnly), prefix, now)
			shown = now
		}
		if w.State.Final() && w.Pods != nil { // a batch's reply has no pods or attempts
			return nil
		}
		latest, err := keepAsking(ctx, s, read, w.ID)
		if err != nil {
			return err
		}
		*w = latest
	}
}

func progress(w api.Workload) string {
	text := fmt.Sprintf("%s %s", cmp.Or(w.Name, w.ID), w.State)
	if w.Cluster != "" {
		text += " on " + w.Cluster
	}
	if w.State != api.Succeeded && w.Reason != "" {
		text += " (" + because(w.Reason, w.Message) + ")"
	}
	return text
}

// withLimit is context.WithTimeout, where zero means no limit.
func withLimit(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if limit == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, limit)
}

// gaveUp explains an error that came of a wait's own end.
func gaveUp(ctx context.Context, err error, next string) error {
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return exit(ExitTimeout, "stopped waiting at --timeout; %s", next)
	case ctx.Err() != nil:
		return exit(ExitInterrupted, "interrupted; %s", next)
	}
	return err
}
