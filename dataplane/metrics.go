package dataplane

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/towline/towline/dataplane/kube"
)

type metrics struct {
	registry *prometheus.Registry

	leader, held, pendingPods, placeholders, lastSync prometheus.Gauge
	ended, writes                                     *prometheus.CounterVec
	cycle, placement                                  prometheus.Histogram
}

func newMetrics(s Settings, client *kube.Client) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(prometheus.WrapRegistererWithPrefix("towline_agent_", registry))
	gauge := func(name, help string) prometheus.Gauge {
		return add.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}

	gauge("max_pending_pods", "The limit on pending pods.").Set(float64(s.MaxPendingPods))
	add.NewCounterFunc(prometheus.CounterOpts{Name: "kubernetes_throttled_total", Help: "Calls that the API server answered with 429."},
		func() float64 { return float64(client.Throttled()) })
	return &metrics{
		registry:     registry,
		leader:       gauge("leader", "1 on the replica that leads."),
		held:         gauge("held_workloads", "Workloads between claim and end."),
		pendingPods:  gauge("pending_pods", "Members that have no node and no planned room."),
		placeholders: gauge("placeholder_pods", "Pods that keep room warm."),
		lastSync:     gauge("last_sync_timestamp_seconds", "When the control plane last answered a sync."),
		ended: add.NewCounterVec(prometheus.CounterOpts{Name: "attempts_ended_total", Help: "Attempts whose end was acknowledged."},
			[]string{"outcome", "reason"}),
		writes: add.NewCounterVec(prometheus.CounterOpts{Name: "kubernetes_writes_total", Help: "Writes to the API server."},
			[]string{"kind", "result"}),
		cycle: add.NewHistogram(prometheus.HistogramOpts{Name: "cycle_seconds", Help: "The time that one pass of the cycle takes.",
			Buckets: []float64{0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.2, 1}}),
		placement: add.NewHistogram(prometheus.HistogramOpts{Name: "placement_seconds", Help: "The time from a claim to its accepted start.",
			Buckets: prometheus.ExponentialBuckets(0.025, 3, 10)}),
	}
}

// standBy clears what only a leader knows, so that sums over replicas stay right.
func (m *metrics) standBy() {
	for _, gauge := range []prometheus.Gauge{m.leader, m.held, m.pendingPods, m.placeholders} {
		gauge.Set(0)
	}
}
