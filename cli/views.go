package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/towline/towline/controlplane/api"
)

var workloadView = view[api.Workload]{
	header: []string{"ID", "STATE", "REASON", "QUEUE", "CLUSTER", "AGE", "NAME"},
	row: func(w api.Workload) []string {
		return []string{w.ID, string(w.State), string(w.Reason), w.Queue, w.Cluster, age(w.SubmittedAt), w.Name}
	},
}

var clusterView = view[api.Cluster]{
	header: []string{"NAME", "STATE", "RUNNING", "CLAIMED", "PENDING-PODS", "CONSUMERS", "FREE-CPU", "LAST-CONTACT", "LABELS"},
	row: func(c api.Cluster) []string {
		return []string{
			c.Name, string(c.State), strconv.Itoa(c.Running), strconv.Itoa(c.Claimed), pendingPods(c.Report),
			strconv.Itoa(c.Consumers), freeCPU(c.Report), age(c.LastContact), labels.Set(c.Labels).String(),
		}
	},
}

var tokenView = view[api.Token]{
	header: []string{"ID", "ROLE", "QUEUES", "CLUSTER", "AGE", "NAME"},
	row: func(t api.Token) []string {
		return []string{t.ID, string(t.Role), strings.Join(t.Queues, ","), t.Cluster, age(t.CreatedAt), t.Name}
	},
}

var memberView = view[api.Member]{
	header: []string{"MEMBER", "POD", "NODE", "EXIT", "TOOK", "MESSAGE"},
	row: func(m api.Member) []string {
		return []string{
			fmt.Sprintf("%s/%d", m.Name, m.Index), m.Pod, m.Node, optional(m.ExitCode),
			took(m.StartedAt, m.EndedAt), strings.TrimSpace(m.Message),
		}
	},
}

// describe prints names and values, leaving out those with no value.
func (p printer) describe(fields [][]string) error {
	var rows [][]string
	for _, field := range fields {
		if field[1] != "" {
			rows = append(rows, []string{field[0] + ":", field[1]})
		}
	}
	return new(table).write(p.Out, rows)
}

func (p printer) describeWorkload(w api.Workload) error {
	pods := make([]string, len(w.Pods))
	for i, pod := range w.Pods {
		if pods[i] = pod.Name; pod.Count() > 1 {
			pods[i] += fmt.Sprintf(" (%d)", pod.Count())
		}
	}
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
		{"Cluster", w.Cluster},
		{"Pods", strings.Join(pods, ", ")},
		{"Submitted", moment(w.SubmittedAt)},
		{"Not before", moment(w.NotBefore)},
		{"Started", moment(w.StartedAt)},
		{"Ended", moment(w.EndedAt)},
	})
	for i, attempt := range w.Attempts {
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
			fmt.Fprintf(p.Out, "\nThe log of %s/%d ends:\n", plain(m.Name), m.Index)
		}
		for line := range strings.Lines(m.LogTail) {
			fmt.Fprintln(p.Out, "  "+plain(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
		}
	}
	return err
}

func (p printer) describeCluster(c api.Cluster) error {
	report, scaler := c.Report, c.Scaler
	fields := [][]string{
		{"Name", c.Name},
		{"State", string(c.State)},
		{"Message", c.Message},
		{"Labels", labels.Set(c.Labels).String()},
		{"Queues", cmp.Or(strings.Join(c.Queues, ", "), "all")},
		{"Workloads", fmt.Sprintf("%d running, %d claimed", c.Running, c.Claimed)},
		{"Consumers", fmt.Sprintf("%d (min %s, max %s, signal %s, target latency %s)",
			c.Consumers, optional(scaler.Min), optional(scaler.Max), optional(scaler.Signal), optional(scaler.TargetLatency))},
		{"Pending pods", pendingPods(report)},
		{"Agent", c.AgentVersion},
		{"Last contact", moment(c.LastContact)},
		{"Drain deadline", moment(c.DrainDeadline)},
	}
	if report.ReadsNodes {
		const gibibyte = 1 << 30
		fields = append(fields,
			[]string{"Nodes", strconv.Itoa(report.Nodes)},
			[]string{"Free CPU", freeCPU(report)},
			[]string{"Free memory", fmt.Sprintf("%.1f/%.1f GiB", float64(report.FreeMemoryBytes)/gibibyte, float64(report.MemoryBytes)/gibibyte)})
	}
	for _, notice := range report.Notices {
		fields = append(fields, []string{"Notice", notice})
	}
	return p.describe(fields)
}

func pendingPods(r api.ClusterReport) string {
	if r.MaxPendingPods == 0 && r.PendingPods == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", r.PendingPods, r.MaxPendingPods)
}

func freeCPU(r api.ClusterReport) string {
	if !r.ReadsNodes {
		return ""
	}
	return fmt.Sprintf("%g/%g", float64(r.FreeMilliCPU)/1000, float64(r.MilliCPU)/1000)
}

func because(reason api.Reason, message string) string {
	if reason == "" || message == "" {
		return string(reason) + message
	}
	return string(reason) + ": " + message
}

func optional[T any](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}

func age(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(time.Since(t), 0))
}

func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	text := t.Local().Format(time.RFC3339)
	if time.Until(t) < time.Second {
		text += " (" + age(t) + " ago)"
	}
	return text
}

func took(start, end time.Time) string {
	if start.IsZero() || end.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(end.Sub(start), 0))
}
