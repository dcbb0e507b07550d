# A team's queue, and a schedule that runs in it every hour.
#
#   towline apply -f examples/hourly.yaml
#   towline schedule run hourly-report --wait   # once, now
kind: Queue
name: reports
weight: 2
maxRunning: 10
clusterSelector: {region: eu}
---
kind: Schedule
name: hourly-report
cron: "0 * * * *"
timeZone: Europe/Berlin
jitter: 5m   # the same few minutes past each hour, so that many schedules do not fire at once
workload:
  queue: reports
  labels: {team: finance}
  maxAttempts: 3
  startDeadline: 30m
  timeout: 20m
  pods:
    - name: report
      spec:
        containers:
          - name: main
            image: busybox:1.37
            resources: {requests: {cpu: 100m, memory: 32Mi}}
            command: [sh, -ec, 'echo "report for $TOWLINE_SCHEDULED_AT" | tee /dev/termination-log']
