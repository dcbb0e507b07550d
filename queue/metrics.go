package queue

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// metrics count what this replica has committed.
type metrics struct {
	submitted              *prometheus.CounterVec
	finished               *prometheus.CounterVec
	attempts               *prometheus.CounterVec
	waits                  *prometheus.HistogramVec
	delivered, undelivered prometheus.Counter
}

func newMetrics(registry prometheus.Registerer) metrics {
	with := promauto.With(registry)
	callbacks := with.NewCounterVec(prometheus.CounterOpts{
		Name: "towline_callbacks_total", Help: "Tries to deliver a callback.",
	}, []string{"result"})
	return metrics{
		delivered:   callbacks.WithLabelValues("delivered"),
		undelivered: callbacks.WithLabelValues("failed"),
		submitted: with.NewCounterVec(prometheus.CounterOpts{
			Name: "towline_workloads_submitted_total", Help: "Workloads stored.",
		}, []string{"queue"}),
		finished: with.NewCounterVec(prometheus.CounterOpts{
			Name: "towline_workloads_finished_total", Help: "Workloads that reached a final state.",
		}, []string{"queue", "state"}),
		attempts: with.NewCounterVec(prometheus.CounterOpts{
			Name: "towline_attempts_ended_total", Help: "Attempts that ended, claims that went back included.",
		}, []string{"cluster", "outcome"}),
		waits: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "towline_start_wait_seconds", Help: "Time from when work could be claimed to its start.",
			Buckets: []float64{0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600},
		}, []string{"cluster"}),
	}
}
