# Each alert is quiet at first, and then fires for the one that is at fault.
rule_files: [../alerts.yaml]
tests:
  - name: TowlineServerDown
    interval: 1m
    input_series:
      - {series: 'towline_database_up', values: 1x9 stale}
    alert_rule_test:
      - {alertname: TowlineServerDown, eval_time: 12m}
      - alertname: TowlineServerDown
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No Towline server answers scrapes."}

  - name: TowlineDatabaseUnreachable
    interval: 1m
    input_series:
      - {series: 'towline_database_up{instance="a"}', values: 0x20}
      - {series: 'towline_database_up{instance="b"}', values: 1x9 0x10}
    alert_rule_test:
      - {alertname: TowlineDatabaseUnreachable, eval_time: 11m}
      - alertname: TowlineDatabaseUnreachable
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No Towline server can read its database."}

  - name: TowlineLoopFailing
    interval: 1m
    input_series:
      - {series: 'towline_loop_failures_total{loop="sweep"}', values: 0+30x20}
      - {series: 'towline_loop_failures_total{loop="scaler"}', values: 0 1x20}
    alert_rule_test:
      - {alertname: TowlineLoopFailing, eval_time: 9m}
      - alertname: TowlineLoopFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {loop: sweep, severity: warning}
            exp_annotations: {summary: "The server's sweep loop keeps failing."}

  - name: TowlineAPIErrors
    interval: 1m
    input_series:
      - {series: 'towline_http_requests_total{code="200"}', values: 0+100x40}
      - {series: 'towline_http_requests_total{code="404"}', values: 0+100x40}
      - {series: 'towline_http_requests_total{code="503"}', values: 0+1x20 40+20x19}
    alert_rule_test:
      - {alertname: TowlineAPIErrors, eval_time: 20m}
      - alertname: TowlineAPIErrors
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Over 5% of calls to Towline fail."}

  - name: TowlineClusterSilent
    interval: 1m
    input_series:
      - {series: 'towline_cluster_state{cluster="eu",state="silent",instance="a"}', values: 1x5}
      - {series: 'towline_cluster_state{cluster="eu",state="silent",instance="b"}', values: 1x5}
      - {series: 'towline_cluster_state{cluster="us",state="drained"}', values: 1x5}
    alert_rule_test:
      - {alertname: TowlineClusterSilent, eval_time: 1m}
      - alertname: TowlineClusterSilent
        eval_time: 3m
        exp_alerts:
          - exp_labels: {cluster: eu, severity: critical}
            exp_annotations: {summary: "The agent of eu is silent."}

  - name: TowlineClusterSuspended
    interval: 1m
    input_series:
      - {series: 'towline_cluster_state{cluster="eu",state="suspended"}', values: 1x10}
      - {series: 'towline_cluster_state{cluster="us",state="ready"}', values: 1x10}
    alert_rule_test:
      - {alertname: TowlineClusterSuspended, eval_time: 4m}
      - alertname: TowlineClusterSuspended
        eval_time: 6m
        exp_alerts:
          - exp_labels: {cluster: eu, severity: warning}
            exp_annotations: {summary: "eu cannot start what it claims."}

  - name: TowlineWorkUnmatched
    interval: 1m
    input_series:
      - {series: 'towline_queue_unmatched{queue="syncs"}', values: 3x20}
      - {series: 'towline_queue_unmatched{queue="exports"}', values: 0x20}
    alert_rule_test:
      - {alertname: TowlineWorkUnmatched, eval_time: 9m}
      - alertname: TowlineWorkUnmatched
        eval_time: 11m
        exp_alerts:
          - exp_labels: {queue: syncs, severity: warning}
            exp_annotations: {summary: "No cluster would take some of the work in syncs."}

  - name: TowlineQueueStalled
    interval: 1m
    input_series:
      - {series: 'towline_queue_oldest_wait_seconds{queue="syncs"}', values: 0+60x40}
      - {series: 'towline_queue_oldest_wait_seconds{queue="exports"}', values: 600x40}
    alert_rule_test:
      - {alertname: TowlineQueueStalled, eval_time: 30m}
      - alertname: TowlineQueueStalled
        eval_time: 37m
        exp_alerts:
          - exp_labels: {queue: syncs, severity: warning}
            exp_annotations: {summary: "Work in syncs has waited for over 30 minutes."}

  - name: TowlineStartsLate
    interval: 1m
    input_series:
      - {series: 'towline_start_wait_seconds_bucket{cluster="eu",le="60"}', values: 0+9x20}
      - {series: 'towline_start_wait_seconds_bucket{cluster="eu",le="120"}', values: 0+10x20}
      - {series: 'towline_start_wait_seconds_bucket{cluster="eu",le="+Inf"}', values: 0+10x20}
      - {series: 'towline_start_wait_seconds_bucket{cluster="us",le="60"}', values: 0+9x20}
      - {series: 'towline_start_wait_seconds_bucket{cluster="us",le="120"}', values: 0+10x20}
      - {series: 'towline_start_wait_seconds_bucket{cluster="us",le="+Inf"}', values: 0+10x20}
      - {series: 'towline_cluster_target_latency_seconds{cluster="eu"}', values: 30x20}
      - {series: 'towline_cluster_target_latency_seconds{cluster="us"}', values: 120x20}
    alert_rule_test:
      - {alertname: TowlineStartsLate, eval_time: 14m}
      - alertname: TowlineStartsLate
        eval_time: 18m
        exp_alerts:
          - exp_labels: {cluster: eu, severity: warning}
            exp_annotations: {summary: "Work on eu waits over twice its target."}

  - name: TowlineClusterAtMax
    interval: 1m
    input_series:
      - {series: 'towline_cluster_claimed{cluster="eu"}', values: 2x40}
      - {series: 'towline_cluster_running{cluster="eu"}', values: 8x40}
      - {series: 'towline_cluster_max_consumers{cluster="eu"}', values: 10x40}
      - {series: 'towline_cluster_depth{cluster="eu"}', values: 5x40}
      - {series: 'towline_cluster_claimed{cluster="us"}', values: 0x40}
      - {series: 'towline_cluster_running{cluster="us"}', values: 10x40}
      - {series: 'towline_cluster_max_consumers{cluster="us"}', values: 10x40}
      - {series: 'towline_cluster_depth{cluster="us"}', values: 0x40}
      - {series: 'towline_cluster_claimed{cluster="ap"}', values: 1x40}
      - {series: 'towline_cluster_running{cluster="ap"}', values: 8x40}
      - {series: 'towline_cluster_max_consumers{cluster="ap"}', values: 10x40}
      - {series: 'towline_cluster_depth{cluster="ap"}', values: 5x40}
    alert_rule_test:
      - {alertname: TowlineClusterAtMax, eval_time: 29m}
      - alertname: TowlineClusterAtMax
        eval_time: 31m
        exp_alerts:
          - exp_labels: {cluster: eu, severity: warning}
            exp_annotations: {summary: "eu holds its max while work waits."}

  - name: TowlineNodesNotComing
    interval: 1m
    input_series:
      - {series: 'towline_cluster_pending_pods{cluster="eu"}', values: 9x20}
      - {series: 'towline_cluster_pending_pods{cluster="us"}', values: 9x20}
      - {series: 'towline_start_wait_seconds_count{cluster="us"}', values: 0+1x20}
    alert_rule_test:
      - {alertname: TowlineNodesNotComing, eval_time: 7m}
      - alertname: TowlineNodesNotComing
        eval_time: 9m
        exp_alerts:
          - exp_labels: {cluster: eu, severity: warning}
            exp_annotations: {summary: "Pods on eu wait for nodes, and nothing starts."}

  - name: TowlineManyInterruptions
    interval: 1m
    input_series:
      - {series: 'towline_attempts_ended_total{cluster="eu",outcome="interrupted"}', values: 0+1x30}
      - {series: 'towline_attempts_ended_total{cluster="eu",outcome="succeeded"}', values: 0+4x30}
      - {series: 'towline_attempts_ended_total{cluster="eu",outcome="returned"}', values: 0+100x30}
      - {series: 'towline_attempts_ended_total{cluster="us",outcome="interrupted"}', values: 0+1x30}
      - {series: 'towline_attempts_ended_total{cluster="us",outcome="succeeded"}', values: 0+100x30}
      - {series: 'towline_attempts_ended_total{cluster="ap",outcome="interrupted"}', values: 0 1x30}
    alert_rule_test:
      - {alertname: TowlineManyInterruptions, eval_time: 8m}
      - alertname: TowlineManyInterruptions
        eval_time: 20m
        exp_alerts:
          - exp_labels: {cluster: eu, severity: warning}
            exp_annotations: {summary: "Over 10% of attempts on eu are interrupted."}

  - name: TowlineScheduleOverdue
    interval: 1m
    input_series:
      - {series: 'towline_queue_overdue_schedules{queue="etl",instance="a"}', values: 0x9 1x10}
      - {series: 'towline_queue_overdue_schedules{queue="etl",instance="b"}', values: 0x9 1x10}
      - {series: 'towline_queue_overdue_schedules{queue="recovered"}', values: 0x9 1x3 0x6}
    alert_rule_test:
      - {alertname: TowlineScheduleOverdue, eval_time: 14m}
      - alertname: TowlineScheduleOverdue
        eval_time: 16m
        exp_alerts:
          - exp_labels: {queue: etl, severity: warning}
            exp_annotations: {summary: "A schedule in etl did not succeed before its next firing."}

  - name: TowlineCallbacksFailing
    interval: 1m
    input_series:
      - {series: 'towline_callbacks_total{namespace="down",result="failed"}', values: 0 1x14 2x14 3x14}
      - {series: 'towline_callbacks_total{namespace="blip",result="failed"}', values: 0+1x4 5x40}
      - {series: 'towline_callbacks_total{namespace="blip",result="delivered"}', values: 0+1x45}
    alert_rule_test:
      - {alertname: TowlineCallbacksFailing, eval_time: 29m}
      - alertname: TowlineCallbacksFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {namespace: down, severity: warning}
            exp_annotations: {summary: "Callbacks keep failing."}

  - name: TowlineAgentWithoutLeader
    interval: 1m
    input_series:
      - {series: 'towline_agent_leader{instance="a"}', values: 0x20}
      - {series: 'towline_agent_leader{instance="b"}', values: 1x9 0x10}
    alert_rule_test:
      - {alertname: TowlineAgentWithoutLeader, eval_time: 11m}
      - alertname: TowlineAgentWithoutLeader
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No replica of the agent leads."}

  - name: TowlineAgentCutOff
    interval: 1m
    input_series:
      - {series: 'towline_agent_last_sync_timestamp_seconds{instance="standby"}', values: 0x20}
      - {series: 'towline_agent_last_sync_timestamp_seconds{instance="leader"}', values: 0+60x10 600x9}
    alert_rule_test:
      - {alertname: TowlineAgentCutOff, eval_time: 12m}
      - alertname: TowlineAgentCutOff
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The agent cannot sync with the control plane."}

  - name: TowlineAgentThrottled
    interval: 1m
    input_series:
      - {series: 'towline_agent_kubernetes_throttled_total', values: 0+1x20 80+60x19}
    alert_rule_test:
      - {alertname: TowlineAgentThrottled, eval_time: 20m}
      - alertname: TowlineAgentThrottled
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The Kubernetes API server is throttling the agent."}
