# docs/operations.md says what to do about each alert.
# Every replica reports the same towline_queue_* and towline_cluster_* gauges, so rules take their max.
groups:
  - name: towline-server
    rules:
      - alert: TowlineServerDown
        expr: absent(towline_database_up)
        for: 3m
        labels: {severity: critical}
        annotations: {summary: No Towline server answers scrapes.}

      - alert: TowlineDatabaseUnreachable
        expr: max by (namespace) (towline_database_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No Towline server can read its database.}

      - alert: TowlineLoopFailing
        expr: sum by (namespace, loop) (rate(towline_loop_failures_total[3m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The server's {{ $labels.loop }} loop keeps failing."}

      - alert: TowlineAPIErrors
        expr: |
          sum by (namespace) (rate(towline_http_requests_total{code=~"5.."}[5m]))
            > 0.05 * sum by (namespace) (rate(towline_http_requests_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Over 5% of calls to Towline fail.}

      - alert: TowlineClusterSilent
        expr: max by (namespace, cluster) (towline_cluster_state{state="silent"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The agent of {{ $labels.cluster }} is silent."}

      - alert: TowlineClusterSuspended
        expr: max by (namespace, cluster) (towline_cluster_state{state="suspended"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.cluster }} cannot start what it claims."}

      - alert: TowlineWorkUnmatched
        expr: max by (namespace, queue) (towline_queue_unmatched) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "No cluster would take some of the work in {{ $labels.queue }}."}

      - alert: TowlineQueueStalled
        expr: max by (namespace, queue) (towline_queue_oldest_wait_seconds) > 1800
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Work in {{ $labels.queue }} has waited for over 30 minutes."}

      - alert: TowlineStartsLate
        expr: |
          histogram_quantile(0.95, sum by (namespace, cluster, le) (rate(towline_start_wait_seconds_bucket[10m])))
            > 2 * max by (namespace, cluster) (towline_cluster_target_latency_seconds)
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Work on {{ $labels.cluster }} waits over twice its target."}

      - alert: TowlineClusterAtMax
        expr: |
          max by (namespace, cluster) (towline_cluster_claimed + towline_cluster_running)
            >= max by (namespace, cluster) (towline_cluster_max_consumers > 0)
          and max by (namespace, cluster) (towline_cluster_depth) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.cluster }} holds its max while work waits."}

      - alert: TowlineNodesNotComing
        expr: |
          max by (namespace, cluster) (towline_cluster_pending_pods) > 0
          unless sum by (namespace, cluster) (rate(towline_start_wait_seconds_count[5m])) > 0
        for: 8m # within --place-timeout, which clears the pending pods
        labels: {severity: warning}
        annotations: {summary: "Pods on {{ $labels.cluster }} wait for nodes, and nothing starts."}

      - alert: TowlineManyInterruptions
        expr: |
          sum by (namespace, cluster) (increase(towline_attempts_ended_total{outcome="interrupted"}[30m])) > 5
            > 0.1 * sum by (namespace, cluster) (increase(towline_attempts_ended_total{outcome!="returned"}[30m]))
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Over 10% of attempts on {{ $labels.cluster }} are interrupted."}

      - alert: TowlineScheduleOverdue
        expr: max by (namespace, queue) (towline_queue_overdue_schedules) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A schedule in {{ $labels.queue }} did not succeed before its next firing."}

      - alert: TowlineCallbacksFailing
        # A callback is tried at least every 15 minutes, so the window always holds a try.
        expr: sum by (namespace) (increase(towline_callbacks_total{result="failed"}[20m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: Callbacks keep failing.}

  # These need only the agents' metrics, so they work in a cluster that is cut off.
  - name: towline-agent
    rules:
      - alert: TowlineAgentWithoutLeader
        expr: max by (namespace, job) (towline_agent_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No replica of the agent leads.}

      - alert: TowlineAgentCutOff
        expr: time() - max by (namespace, job) (towline_agent_last_sync_timestamp_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations: {summary: The agent cannot sync with the control plane.}

      - alert: TowlineAgentThrottled
        expr: sum by (namespace, job) (rate(towline_agent_kubernetes_throttled_total[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: The Kubernetes API server is throttling the agent.}
