package chaos

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/e2e/rig"
)

// evidence is what a run leaves behind.
type evidence struct {
	jobs []*job
	// listed is every workload that the control plane has.
	listed []api.Workload
	seen   []rig.Seen
	faults []*fault
}

type rule string

const (
	nothingLost  rule = "nothing lost or doubled"
	oneEnding    rule = "one final state"
	trueResult   rule = "true results"
	retryLimits  rule = "retry limits"
	allOrNone    rule = "all or none"
	oneAtATime   rule = "one attempt at a time"
	stopsFirst   rule = "stopped before it ends"
	placement    rule = "placement"
	undisturbed  rule = "no interruption without a fault"
	cancelsStick rule = "cancels stick"
)

// A finding is a departure from a rule. With no excuse, it is a breach.
type finding struct {
	rule rule
	what string
	// excuse is the kind of fault that made it unavoidable.
	excuse kind
}

func (f finding) String() string { return fmt.Sprintf("%s: %s", f.rule, f.what) }

// attempt joins what the kubelets saw of an attempt to what Towline says of it. Either may be missing.
type attempt struct {
	rig.Seen
	job      *job
	number   int64
	recorded api.Attempt
}

func (a *attempt) String() string {
	var text strings.Builder
	r := a.recorded
	fmt.Fprintf(&text, "attempt %d of %s (%s) in %s, started %s, ended %s as %s %s %q",
		a.number, a.job.id, a.job.spec.WhenCutOff, r.Cluster, clock(r.StartedAt), clock(r.EndedAt), r.Outcome, r.Reason, r.Message)
	for _, run := range a.Runs {
		fmt.Fprintf(&text, "\n\t%s on %s: admitted %s, started %s, signalled %s, stopped %s (%d), vacated %s", run.Pod, run.Node,
			clock(run.Admitted), clock(run.Started), clock(run.Signalled), clock(run.Stopped), run.ExitCode, clock(run.Vacated))
	}
	return text.String()
}

type checker struct {
	*evidence
	findings []finding
}

func (c *checker) breach(r rule, format string, args ...any) { c.note(r, "", format, args...) }

func (c *checker) note(r rule, excuse kind, format string, args ...any) {
	c.findings = append(c.findings, finding{r, fmt.Sprintf(format, args...), excuse})
}

// check returns every departure from the rules.
func check(e *evidence) []finding {
	c := &checker{evidence: e}
	c.checkStored()
	for _, j := range e.jobs {
		c.checkEnding(j)
	}
	attempts := e.attempts()
	for _, a := range attempts {
		c.checkResult(a)
		c.checkStart(a)
	}
	c.checkExclusion(attempts)
	for _, what := range rig.Misplaced(e.seen) {
		c.breach(placement, "%s", what)
	}
	return c.findings
}

func breaches(findings []finding) []finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f finding) bool { return f.excuse != "" })
}

// attempts returns them in the order of their claims.
func (e *evidence) attempts() []*attempt {
	seen := map[string][]rig.Seen{}
	for _, s := range e.seen {
		seen[s.Workload] = append(seen[s.Workload], s)
	}
	var all []*attempt
	for _, j := range e.jobs {
		own := map[int64]*attempt{}
		for _, r := range j.last.Attempts {
			own[r.Number] = &attempt{job: j, number: r.Number, recorded: r}
			all = append(all, own[r.Number])
		}
		for _, s := range seen[j.id] {
			number, _ := strconv.ParseInt(s.Attempt, 10, 64) // zero matches no record
			if a := own[number]; a != nil && a.recorded.Cluster == s.Cluster.Name {
				a.Seen = s
			} else {
				all = append(all, &attempt{Seen: s, job: j, number: number})
			}
		}
	}
	slices.SortFunc(all, func(a, b *attempt) int { return cmp.Compare(a.number, b.number) })
	return all
}

// checkStored requires that each submission, however often it was repeated, made one workload.
func (c *checker) checkStored() {
	stored := map[string][]string{}
	for _, w := range c.listed {
		stored[w.IdempotencyKey] = append(stored[w.IdempotencyKey], w.ID)
	}
	for _, j := range c.jobs {
		if ids := stored[j.spec.IdempotencyKey]; !slices.Equal(ids, []string{j.id}) {
			c.breach(nothingLost, "%s was acknowledged as %q, and is stored as %q", j.spec.Name, j.id, ids)
		}
	}
}

// checkEnding requires a final state that follows from the workload's attempts.
func (c *checker) checkEnding(j *job) {
	w := j.last
	if !w.State.Final() {
		c.breach(nothingLost, "%s never ended: it is %q in %q (%s: %s)", j.id, w.State, w.Cluster, w.Reason, w.Message)
		return
	}
	if !reflect.DeepEqual(j.first, w) {
		c.breach(oneEnding, "%s was %s with %+v, and is now %s with %+v", j.id, j.first.State, j.first.Attempts, w.State, w.Attempts)
	}
	// Replay the attempts, to find the state that they earn.
	var earned api.State
	var failures, interruptions int32
	for _, a := range w.Attempts {
		if earned != "" {
			c.breach(retryLimits, "%s had attempt %d after it should have %s", j.id, a.Number, earned)
		}
		if !j.cancelled.IsZero() && a.ClaimedAt.After(j.cancelled) {
			c.breach(cancelsStick, "%s had attempt %d after its cancel was acknowledged", j.id, a.Number)
		}
		switch a.Outcome {
		case api.OutcomeSucceeded:
			earned = api.Succeeded
		case api.OutcomeFailed:
			failures++
		case api.OutcomeInterrupted:
			interruptions++
		case "":
			c.breach(oneEnding, "%s is %s, and attempt %d is still open", j.id, w.State, a.Number)
		}
		if failures >= *j.spec.MaxAttempts || interruptions > *j.spec.MaxInterruptions {
			earned = api.Failed
		}
	}
	if cancelled := w.State == api.Cancelled && j.cancelAfter > 0 && earned != api.Succeeded; w.State != earned && !cancelled {
		c.breach(retryLimits, "%s is %s (%s), which its attempts do not earn: %+v", j.id, w.State, w.Reason, w.Attempts)
	}
}

func exitedByItself(run kubelet.Run) bool { return !run.Stopped.IsZero() && run.Signalled.IsZero() }

// checkResult requires that an attempt's outcome is what happened.
func (c *checker) checkResult(a *attempt) {
	r, ran := a.recorded, !a.Started.IsZero()
	if ran && r.StartedAt.IsZero() {
		c.breach(oneAtATime, "it ran without leave to start: %s", a)
	}
	isTrue := true
	switch r.Outcome {
	case api.OutcomeSucceeded:
		isTrue = ran && a.Members(func(run kubelet.Run) bool { return exitedByItself(run) && run.ExitCode == 0 }) == a.Size()
	case api.OutcomeFailed:
		timeout := a.job.spec.Timeout.Std()
		isTrue = r.Reason == api.ReasonTimeout && timeout > 0 && r.EndedAt.Sub(r.StartedAt) >= timeout ||
			r.Reason == api.ReasonMemberFailed && a.Members(func(run kubelet.Run) bool { return exitedByItself(run) && run.ExitCode == 1 }) > 0
	case api.OutcomeReturned:
		isTrue = !ran
	case api.OutcomeRefused:
		isTrue = false // every spec suits every cluster
	case api.OutcomeCancelled:
		isTrue = a.job.cancelAfter > 0
	case api.OutcomeInterrupted:
		c.note(undisturbed, c.whyInterrupted(a), "%s", a)
	}
	if !isTrue {
		c.breach(trueResult, "%s", a)
	}
}

// checkStart requires that when the first container started, every member had a place on a node, and that none ran twice.
func (c *checker) checkStart(a *attempt) {
	if a.Started.IsZero() {
		return
	}
	if partial := rig.PartialStarts([]rig.Seen{a.Seen}); partial != nil {
		c.breach(allOrNone, "%s: %s", partial[0], a)
		return
	}
	started := func(run kubelet.Run) bool { return !run.Started.IsZero() }
	if count(a.Runs, started) > a.Members(started) {
		c.breach(oneAtATime, "a member ran twice: %s", a)
	}
	if a.Members(func(run kubelet.Run) bool { return placedAt(a.Started, run) }) < a.Size() {
		c.note(allOrNone, c.whyMemberLeft(a), "a member had lost its place before the first start: %s", a)
	}
}

// checkExclusion requires that an attempt's containers had stopped before Towline ended it,
// and before any later attempt of its workload or mutex key started.
func (c *checker) checkExclusion(attempts []*attempt) {
	next := map[string]*attempt{} // of the later attempts, the first to start
	for _, a := range slices.Backward(attempts) {
		if a.Started.IsZero() {
			continue
		}
		if ended := a.recorded.EndedAt; !ended.IsZero() && a.Stopped.After(ended) {
			c.note(stopsFirst, c.whyUnstoppable(a, ended), "%s", a)
		}
		key := cmp.Or(a.job.spec.MutexKey, a.job.id)
		later := next[key]
		if later != nil && a.Stopped.After(later.Started) {
			c.note(oneAtATime, c.whyUnstoppable(a, later.Started), "%s\noverlaps %s", a, later)
		}
		if later == nil || a.Started.Before(later.Started) {
			next[key] = a
		}
	}
}

func count[T any](all []T, test func(T) bool) int {
	n := 0
	for _, one := range all {
		if test(one) {
			n++
		}
	}
	return n
}
