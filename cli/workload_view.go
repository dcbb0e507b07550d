package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/towline/towline/controlplane/api"
)

var workloadView = view[api.Workload]{
	list:   "list",
	header: []string{"ID", "STATE", "REASON", "QUEUE", "CLUSTER", "AGE", "NAME"},
	row: func(w api.Workload) []string {
		return []string{w.ID, string(w.State), string(w.Reason), w.Queue, w.Cluster, age(w.SubmittedAt), w.Name}
	},
}

var memberView = view[api.Member]{
	header: []string{"MEMBER", "POD", "NODE", "EXIT", "TOOK", "MESSAGE"},
	row: func(m api.Member) []string {
		return []string{
			m.Name, m.Pod, m.Node, optional(m.ExitCode),
			took(m.StartedAt, m.EndedAt), strings.TrimSpace(m.Message),
		}
	},
}

func (p printer) describeWorkload(w api.Workload) error {
	err := p.describe([][]string{
		{"ID", w.ID},
		{"Name", w.Name},
		{"State", string(w.State)},
		{"Reason", because(w.Reason, w.Message)},
		{"Queue", w.Queue},
		{"Priority", fmt.Sprint(w.Priority)},
		{"Labels", labels.Set(w.Labels).String()},
		{"Cluster selector", labels.Set(w.ClusterSelector).String()},
		{"Mutex key", w.MutexKey},
		{"Schedule", w.Schedule},
		{"Scheduled for", moment(w.ScheduledAt)},
		{"Re-run of", w.RerunOf},
		{"Cluster", w.Cluster},
		{"Pods", podNames(w.Spec)},
		{"Submitted", moment(w.SubmittedAt)},
		{"Not before", moment(w.NotBefore)},
		{"Start deadline", unlessZero(w.StartDeadline)},
		{"Started", moment(w.StartedAt)},
		{"Ended", moment(w.EndedAt)},
	})
	for i, attempt := range w.Attempts {
		attempt.Members = named(attempt.Members, w.Pods)
		err = cmp.Or(err, p.describeAttempt(i+1, attempt))
	}
	return err
}

func (p printer) describeAttempt(ordinal int, a api.Attempt) error {
	title := fmt.Sprintf("Attempt %d (%s=%d) on %s", ordinal, api.EnvAttempt, a.Number, a.Cluster)
	if a.Outcome != "" {
		title += fmt.Sprintf(" %s (%s)", a.Outcome, because(a.Reason, a.Message))
	}
	fmt.Fprintf(p.Out, "\n%s\n", plain(title))
	if len(a.Members) == 0 {
		return nil
	}
	err := memberView.print(p, a.Members...)
	for _, m := range a.Members {
		if m.LogTail != "" {
			fmt.Fprintf(p.Out, "\nThe log of %s ends:\n", plain(m.Name))
		}
		for line := range strings.Lines(m.LogTail) {
			fmt.Fprintln(p.Out, "  "+plainLine(line))
		}
	}
	return err
}

func podNames(spec api.Spec) string {
	pods := make([]string, len(spec.Pods))
	for i, pod := range spec.Pods {
		if pods[i] = pod.Name; pod.Count() > 1 {
			pods[i] += fmt.Sprintf(" (%d)", pod.Count())
		}
	}
	return strings.Join(pods, ", ")
}

// named gives replicas the names that `towline logs` takes.
func named(members []api.Member, pods []api.Pod) []api.Member {
	members = slices.Clone(members)
	for i, m := range members {
		if slices.ContainsFunc(pods, func(pod api.Pod) bool { return pod.Name == m.Name && pod.Count() > 1 }) {
			members[i].Name = fmt.Sprintf("%s-%d", m.Name, m.Index)
		}
	}
	return members
}
