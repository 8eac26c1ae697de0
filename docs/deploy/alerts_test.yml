# promtool test rules docs/deploy/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy node raises nothing, and a sick one everything about it
    interval: 1m
    input_series:
      - {series: 'up{job="busq", instance="well"}', values: 1x60}
      - {series: 'busq_leading{job="busq", instance="well"}', values: 1x60}
      - {series: 'busq_members{job="busq", instance="well"}', values: 3x60}
      - {series: 'busq_members_reachable{job="busq", instance="well"}', values: 3x60}
      - {series: 'busq_leader_changes_total{job="busq", instance="well"}', values: 9x60}
      - {series: 'busq_apply_lag_entries{job="busq", instance="well"}', values: 5x60}
      - {series: 'busq_disk_full{job="busq", instance="well"}', values: 0x60}
      - {series: 'busq_disk_free_bytes{job="busq", instance="well"}', values: 100000-1x60}
      - {series: 'busq_log_sync_seconds_bucket{job="busq", instance="well", le="0.01"}', values: 0+60x60}
      - {series: 'busq_log_sync_seconds_bucket{job="busq", instance="well", le="+Inf"}', values: 0+60x60}
      - {series: 'busq_http_errors_total{job="busq", instance="well", code="no_receiver"}', values: 0+60x60}
      - {series: 'busq_bus_dropped_total{job="busq", instance="well"}', values: 7x60}
      - {series: 'busq_clock_offset_seconds{job="busq", instance="well"}', values: -0.5x60}

      - {series: 'up{job="busq", instance="sick"}', values: 0x60}
      - {series: 'busq_leading{job="busq", instance="sick"}', values: 0x60}
      - {series: 'busq_members{job="busq", instance="sick"}', values: 3x60}
      - {series: 'busq_members_reachable{job="busq", instance="sick"}', values: 2x60}
      - {series: 'busq_leader_changes_total{job="busq", instance="sick"}', values: 0+1x60}
      - {series: 'busq_apply_lag_entries{job="busq", instance="sick"}', values: 5000x60}
      - {series: 'busq_disk_full{job="busq", instance="sick"}', values: 1x60}
      - {series: 'busq_disk_free_bytes{job="busq", instance="sick"}', values: 100000-1000x60}
      - {series: 'busq_log_sync_seconds_bucket{job="busq", instance="sick", le="0.25"}', values: 0x60}
      - {series: 'busq_log_sync_seconds_bucket{job="busq", instance="sick", le="1"}', values: 0+60x60}
      - {series: 'busq_log_sync_seconds_bucket{job="busq", instance="sick", le="+Inf"}', values: 0+60x60}
      - {series: 'busq_http_errors_total{job="busq", instance="sick", code="overloaded"}', values: 0+60x60}
      - {series: 'busq_bus_dropped_total{job="busq", instance="sick"}', values: 0+1x60}
      - {series: 'busq_clock_offset_seconds{job="busq", instance="sick"}', values: -30x60}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{instance="sick"}', value: 10}

  - name: trouble of the whole cluster is raised once, not for each node
    interval: 1m
    input_series:
      - {series: 'busq_leading{job="busq", instance="a"}', values: 0x60}
      - {series: 'busq_leading{job="busq", instance="b"}', values: 0x60}
      - {series: 'busq_stored_messages{job="busq", instance="a", state="dead"}', values: 2x60}
      - {series: 'busq_stored_messages{job="busq", instance="b", state="dead"}', values: 2x60}
      - {series: 'busq_queue_oldest_ready_seconds{job="busq", instance="a", project="p", subject="q"}', values: 3600+60x60}
      - {series: 'busq_queue_oldest_ready_seconds{job="busq", instance="b", project="p", subject="q"}', values: 3600+60x60}
      - {series: 'busq_expired_total{job="busq", instance="a"}', values: 0+1x60}
      - {series: 'busq_expired_total{job="busq", instance="b"}', values: 0+1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="BusqAllNodesDown"}', value: 1}
          - {labels: '{alertname="BusqNoLeader"}', value: 1}
          - {labels: '{alertname="BusqDeadMessages"}', value: 1}
          - {labels: '{alertname="BusqQueueStalled"}', value: 1}
          - {labels: '{alertname="BusqMessagesExpiring"}', value: 1}

  - name: an upgrade waits only once every member knows the newer format
    interval: 4m
    input_series:
      - {series: 'busq_members{job="waiting", instance="a"}', values: 1x380}
      - {series: 'busq_format{job="waiting", instance="a"}', values: 1x380}
      - {series: 'busq_max_format{job="waiting", instance="a"}', values: 2x380}
      - {series: 'busq_members{job="upgraded", instance="a"}', values: 1x380}
      - {series: 'busq_format{job="upgraded", instance="a"}', values: 2x380}
      - {series: 'busq_max_format{job="upgraded", instance="a"}', values: 2x380}
      # The first release has no metrics for formats.
      - {series: 'busq_members{job="mixed", instance="a"}', values: 2x380}
      - {series: 'busq_members{job="mixed", instance="older"}', values: 2x380}
      - {series: 'busq_format{job="mixed", instance="a"}', values: 1x380}
      - {series: 'busq_max_format{job="mixed", instance="a"}', values: 2x380}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="BusqUpgradeWaiting", alertstate="firing"})
        eval_time: 25h
        exp_samples:
          - {labels: '{job="waiting"}', value: 1}

  - name: a backlog without a consumer names its project
    interval: 1m
    input_series:
      - {series: 'busq_queues_without_consumer{job="busq", instance="leader", project="idle"}', values: 2x60}
      - {series: 'busq_queues_without_consumer{job="busq", instance="leader", project="busy"}', values: 0x60}
    promql_expr_test:
      - expr: count by (project) (ALERTS{alertname="BusqBacklogWithoutConsumer", alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{project="idle"}', value: 1}

  - name: a failing queue is raised once, by the leader's counts
    interval: 1m
    input_series:
      - {series: 'busq_leading{job="busq", instance="a"}', values: 1x60}
      - {series: 'busq_leading{job="busq", instance="b"}', values: 0x60}
      - {series: 'busq_queue_messages_total{job="busq", instance="a", project="p", queue="bad", verb="failed"}', values: 0+60x60}
      - {series: 'busq_queue_messages_total{job="busq", instance="b", project="p", queue="bad", verb="failed"}', values: 0+60x60}
      - {series: 'busq_queue_messages_total{job="busq", instance="a", project="p", queue="bad", verb="done"}', values: 0x60}
      - {series: 'busq_queue_messages_total{job="busq", instance="a", project="p", queue="good", verb="failed"}', values: 0+6x60}
      - {series: 'busq_queue_messages_total{job="busq", instance="b", project="p", queue="good", verb="failed"}', values: 0+6x60}
      - {series: 'busq_queue_messages_total{job="busq", instance="a", project="p", queue="good", verb="done"}', values: 0+9x60}
    promql_expr_test:
      - expr: count by (queue) (ALERTS{alertname="BusqQueueFailing", alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{queue="bad"}', value: 1}

  - name: refused runs of schedules are raised, and stored ones are not
    interval: 1m
    input_series:
      - {series: 'busq_schedule_runs_total{job="busq", instance="a", outcome="pushed"}', values: 0+1x60}
      - {series: 'busq_schedule_runs_total{job="busq", instance="a", outcome="refused"}', values: 0x55 1x5}
      - {series: 'busq_schedule_runs_total{job="busq", instance="a", outcome="expired"}', values: 3x60}
    promql_expr_test:
      - expr: count by (outcome) (ALERTS{alertname="BusqScheduleFailing", alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{outcome="refused"}', value: 1}
