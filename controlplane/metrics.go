package controlplane

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/towline/towline/queue"
)

type metrics struct {
	requests     *prometheus.CounterVec
	durations    *prometheus.HistogramVec
	loopFailures *prometheus.CounterVec
	loopSuccess  *prometheus.GaugeVec
}

func newRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

func newMetrics(registry prometheus.Registerer) metrics {
	with := promauto.With(registry)
	return metrics{
		requests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "towline_http_requests_total", Help: "API calls answered.",
		}, []string{"operation", "code"}),
		durations: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "towline_http_request_duration_seconds", Help: "Time to answer API calls that do not wait on purpose.",
		}, []string{"operation"}),
		loopFailures: with.NewCounterVec(prometheus.CounterOpts{
			Name: "towline_loop_failures_total", Help: "Failed passes of the server's background loops.",
		}, []string{"loop"}),
		loopSuccess: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "towline_loop_last_success_timestamp_seconds", Help: "When each of those loops last made a good pass.",
		}, []string{"loop"}),
	}
}

// gauge is a figure read from a T.
type gauge[T any] struct {
	desc  *prometheus.Desc
	value func(T) float64
}

func queueGauge(name, help string, value func(queue.QueueStats) float64) gauge[queue.QueueStats] {
	return gauge[queue.QueueStats]{prometheus.NewDesc("towline_queue_"+name, help, []string{"queue"}, nil), value}
}

type clusterStats = queue.ClusterStats

func clusterGauge[N int | float64](name, help string, value func(clusterStats) N) gauge[clusterStats] {
	desc := prometheus.NewDesc("towline_cluster_"+name, help, []string{"cluster"}, nil)
	return gauge[clusterStats]{desc, func(c clusterStats) float64 { return float64(value(c)) }}
}

var (
	databaseUp   = prometheus.NewDesc("towline_database_up", "Whether the queue and cluster gauges could be read.", nil, nil)
	clusterState = prometheus.NewDesc("towline_cluster_state", "1 for the state that the cluster is in.", []string{"cluster", "state"}, nil)

	queueGauges = []gauge[queue.QueueStats]{
		queueGauge("depth", "Workloads that may be claimed now.", func(q queue.QueueStats) float64 { return float64(q.Depth) }),
		queueGauge("unmatched", "Those of them that no cluster would take.", func(q queue.QueueStats) float64 { return float64(q.Unmatched) }),
		queueGauge("oldest_wait_seconds", "The longest wait of a workload that is first in its line.", func(q queue.QueueStats) float64 { return q.OldestWait.Seconds() }),
		queueGauge("overdue_schedules", "Schedules with a firing that had not succeeded by the time of the next.", func(q queue.QueueStats) float64 { return float64(q.OverdueSchedules) }),
	}
	clusterGauges = []gauge[clusterStats]{
		clusterGauge("last_contact_timestamp_seconds", "When its agent last synced; 0 if never.", func(c clusterStats) float64 { return float64(max(0, c.LastContact.Unix())) }),
		clusterGauge("claimed", "Attempts held and not started.", func(c clusterStats) int { return c.Claimed }),
		clusterGauge("running", "Attempts started and not ended.", func(c clusterStats) int { return c.Running }),
		clusterGauge("pending_pods", "Member pods that have no node and no planned room.", func(c clusterStats) int { return c.Report.PendingPods }),
		clusterGauge("wanted_consumers", "The scaler's count.", func(c clusterStats) int { return c.Consumers }),
		clusterGauge("max_consumers", "The scaler's max.", func(c clusterStats) int { return *c.Scaler.Max }),
		clusterGauge("target_latency_seconds", "The scaler's targetLatency.", func(c clusterStats) float64 { return c.Scaler.TargetLatency.Std().Seconds() }),
		clusterGauge("queue_latency_seconds", "The cluster's share of waiting work, over its rate of consumption.", func(c clusterStats) float64 { return c.Inputs.QueueLatencySeconds }),
		clusterGauge("depth", "The cluster's share of work that has not started.", func(c clusterStats) float64 { return c.Inputs.Depth }),
		clusterGauge("arrival_rate", "The cluster's share of arrivals, each second.", func(c clusterStats) float64 { return c.Inputs.ArrivalRate }),
	}
)

// statsMemory bounds the load that scrapes, which need no token, can put on the database.
const statsMemory = time.Second

// gauges reads the database when scraped, so every replica reports the same.
type gauges struct {
	store *queue.Store

	mu     sync.Mutex
	stats  queue.Stats
	err    error
	readAt time.Time
}

func (g *gauges) Describe(descs chan<- *prometheus.Desc) {
	descs <- databaseUp
	descs <- clusterState
	for _, q := range queueGauges {
		descs <- q.desc
	}
	for _, c := range clusterGauges {
		descs <- c.desc
	}
}

func (g *gauges) Collect(out chan<- prometheus.Metric) {
	emit := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	stats, err := g.read()
	if err != nil {
		emit(databaseUp, 0)
		return
	}
	emit(databaseUp, 1)
	for name, q := range stats.Queues {
		for _, gauge := range queueGauges {
			emit(gauge.desc, gauge.value(q), name)
		}
	}
	for _, c := range stats.Clusters {
		emit(clusterState, 1, c.Name, string(c.State))
		for _, gauge := range clusterGauges {
			emit(gauge.desc, gauge.value(c), c.Name)
		}
	}
}

func (g *gauges) read() (queue.Stats, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.readAt) >= statsMemory {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		g.stats, g.err = g.store.Stats(ctx)
		g.readAt = time.Now()
	}
	return g.stats, g.err
}
