package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/towline/towline/controlplane/api"
)

var clusterView = view[api.Cluster]{
	list:   "cluster list",
	header: []string{"NAME", "STATE", "RUNNING", "CLAIMED", "PENDING-PODS", "CONSUMERS", "FREE-CPU", "LAST-CONTACT", "LABELS"},
	row: func(c api.Cluster) []string {
		return []string{
			c.Name, string(c.State), strconv.Itoa(c.Running), strconv.Itoa(c.Claimed), pendingPods(c.Report),
			strconv.Itoa(c.Consumers), freeCPU(c.Report), age(c.LastContact), labels.Set(c.Labels).String(),
		}
	},
}

var decisionView = view[api.ScalerDecision]{
	list:   "cluster list",
	header: []string{"TIME", "CONSUMERS", "BUSY", "WAITING", "FORECAST", "LATENCY", "REASON", "MESSAGE"},
	row: func(d api.ScalerDecision) []string {
		in := d.Inputs
		return []string{
			stamp(d.At), strconv.Itoa(d.Consumers), strconv.Itoa(in.Busy), fmt.Sprintf("%.0f", in.Depth), fmt.Sprintf("%.0f", in.Forecast),
			span(time.Duration(in.QueueLatencySeconds * float64(time.Second))), d.Reason, d.Message,
		}
	},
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
