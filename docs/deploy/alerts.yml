# Prometheus rules for a scrape job named busq. The headings that they name are in docs/operations.md.
groups:
  - name: busq
    rules:
      - alert: BusqNodeDown
        expr: up{job="busq"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. See: Replace a node."

      - alert: BusqAllNodesDown
        expr: absent(up{job="busq"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node can be scraped.

      - alert: BusqNoLeader
        expr: max by (job) (busq_leading) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "No node leads, so queues are unavailable. See: Recover from a lost majority."

      - alert: BusqMemberUnreachable
        expr: busq_members_reachable < busq_members
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach every member. Its /readyz names those that are missing."

      - alert: BusqLeaderUnstable
        expr: increase(busq_leader_changes_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has seen many elections. Look at the disks and the network."

      - alert: BusqNodeBehind
        expr: busq_apply_lag_entries > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not catching up."

      - alert: BusqDiskFull
        expr: busq_disk_full == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is below its minimum of free space. See: A full disk."

      - alert: BusqDiskFilling
        expr: predict_linear(busq_disk_free_bytes[1h], 4 * 3600) < 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} will fill within four hours. See: A full disk."

      - alert: BusqDiskSlow
        expr: histogram_quantile(0.99, rate(busq_log_sync_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Syncs on {{ $labels.instance }} take over 250 ms."

      - alert: BusqClockWrong
        expr: abs(busq_clock_offset_seconds) > 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.instance }} is {{ $value }} s from cluster time. See: Wrong clocks."

      - alert: BusqUpgradeWaiting
        expr: min by (job) (busq_max_format) > max by (job) (busq_format) and count by (job) (busq_max_format) >= max by (job) (busq_members)
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "Every node has known a newer format for a day. See: Upgrade."

      - alert: BusqCallsFailing
        expr: rate(busq_http_errors_total{code=~"internal|unavailable|outcome_unknown|overloaded|queue_full|project_full"}[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps answering {{ $labels.code }}."

      # Every node reports the same queues, hence max and not sum.
      - alert: BusqQueueStalled
        expr: max by (job, project, subject) (busq_queue_oldest_ready_seconds) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A message has waited over an hour in {{ $labels.subject }} of {{ $labels.project }}."

      # Only the leader reports this, and a new one takes a while to hear from the consumers.
      - alert: BusqBacklogWithoutConsumer
        expr: max by (job, project) (busq_queues_without_consumer) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} queues of {{ $labels.project }} have ready messages and no consumer. Compare busq queue list with busq consumers."

      - alert: BusqDeadMessages
        expr: max by (job) (busq_stored_messages{state="dead"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} dead messages wait to be redriven or purged. busq queue list shows where."

      # Every node counts every attempt, so this reads the leader's counts alone.
      - alert: BusqQueueFailing
        expr: >-
          sum by (job, project, queue) (rate(busq_queue_messages_total{verb="failed"}[15m]) and on (job, instance) busq_leading == 1)
          > sum by (job, project, queue) (rate(busq_queue_messages_total{verb="done"}[15m]) and on (job, instance) busq_leading == 1)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Most attempts fail in {{ $labels.queue }} of {{ $labels.project }}. busq queue peek shows their reasons."

      # Only the leader counts these, hence the sum.
      - alert: BusqMessagesExpiring
        expr: sum by (job) (increase(busq_expired_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Messages expired before anyone handled them. busq stats --sort expired shows in which queues."

      - alert: BusqScheduleFailing
        expr: sum by (job, outcome) (increase(busq_schedule_runs_total{outcome=~"refused|expired"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Runs of schedules were {{ $labels.outcome }}. busq schedule list shows which, and why."

      - alert: BusqSubscribersLosing
        expr: rate(busq_bus_dropped_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Subscribers on {{ $labels.instance }} are too slow, and are losing messages."
