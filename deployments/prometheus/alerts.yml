# docs/operations.md says what to do about each alert. The scrape job must be called sluice.
#
# increase() cannot see what a process counted before its first scrape, which
# is just when a worker finds lost offsets. So the rules on rare events also
# take any count at all from a process younger than their window. A reload
# begins the counters again, so their age is that of the configuration, where
# the process reports one.
groups:
  - name: sluice-agents
    rules:
      - alert: SluiceDown
        expr: up{job="sluice"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "sluice on {{ $labels.instance }} does not answer."
      - alert: SluiceRestarting
        expr: changes(process_start_time_seconds{job="sluice"}[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "sluice on {{ $labels.instance }} started {{ $value }} times in 30 minutes."
      - alert: SluiceReloadFailed
        expr: sluice_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "sluice on {{ $labels.instance }} could not take its new configuration, and runs the old one."
      - alert: SluiceReloadLostEvents
        expr: increase(sluice_config_unclean_stops_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "sluice on {{ $labels.instance }} was reloaded before Kafka had all that its sources held."
      - alert: SluiceScratchNearlyFull
        expr: sluice_scratch_bytes / sluice_scratch_limit_bytes > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Scratch files on {{ $labels.instance }} take {{ $value | humanizePercentage }} of their limit."

  - name: sluice-sources
    rules:
      - alert: SluiceSourceNotReady
        expr: avg_over_time(sluice_source_ready[5m]) < 0.5
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "Source {{ $labels.source }} on {{ $labels.instance }} cannot deliver; /readyz says why."
      - alert: SluiceSourceFallingBehind
        expr: sluice_source_backlog_bytes > 100 * 2^20 and deriv(sluice_source_backlog_bytes[10m]) >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} on {{ $labels.instance }} is {{ $value | humanize1024 }}B behind, and not catching up."
      - alert: SluiceEventsDropped
        expr: |
          increase(sluice_source_events_dropped_total{reason!="filtered"}[15m]) > 0
          or (sluice_source_events_dropped_total{reason!="filtered"} > 0
              and on (job, instance) time() - (sluice_config_start_timestamp_seconds or process_start_time_seconds) < 900)
        labels: {severity: critical}
        annotations:
          summary: "Source {{ $labels.source }} on {{ $labels.instance }} dropped events: {{ $labels.reason }}."
      - alert: SluiceFileLost
        expr: |
          increase(sluice_source_lost_bytes_total[1h]) > 0
          or (sluice_source_lost_bytes_total > 0 and on (job, instance) time() - (sluice_config_start_timestamp_seconds or process_start_time_seconds) < 3600)
        labels: {severity: critical}
        annotations:
          summary: "A file of source {{ $labels.source }} on {{ $labels.instance }} vanished before it was read."
      - alert: SluiceEventTimesUnread
        expr: |
          rate(sluice_source_interceptor_misses_total[15m])
            / ignoring (interceptor) group_left rate(sluice_source_events_attempted_total[15m]) > 0.1
          unless on (job, instance, source, interceptor) sluice_source_interceptor_info{type="regex_extractor"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Interceptor {{ $labels.interceptor }} of source {{ $labels.source }} on {{ $labels.instance }} reads no time in {{ $value | humanizePercentage }} of the events."
      - alert: SluiceSourceDiscrepancy
        expr: |
          increase(sluice_source_discrepancies_total[1h]) > 0
          or (sluice_source_discrepancies_total > 0 and on (job, instance) time() - (sluice_config_start_timestamp_seconds or process_start_time_seconds) < 3600)
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} on {{ $labels.instance }} found something other than it left it: {{ $labels.kind }}."

  - name: sluice-sinks
    rules:
      - alert: SluiceSinkNotReady
        expr: avg_over_time(sluice_sink_ready[5m]) < 0.5
        for: 8m
        labels: {severity: warning}
        annotations:
          summary: "Sink {{ $labels.sink }} on {{ $labels.instance }} cannot store; /readyz says why."
      - alert: SluiceSinkHasNoWorkers
        expr: count by (sink) (last_over_time(sluice_sink_ready[6h])) unless count by (sink) (sluice_sink_ready)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker runs sink {{ $labels.sink }}, so nothing reports its lag."
      - alert: SluiceSinkLagging
        expr: max by (sink, topic) (sluice_sink_lag_seconds) > 900
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Sink {{ $labels.sink }} is {{ $value | humanizeDuration }} behind on {{ $labels.topic }}."
      - alert: SluiceSinkStalled
        expr: |
          sum by (job, instance, sink) (sluice_sink_lag_records) > 0
          unless on (job, instance, sink) changes(sluice_sink_last_commit_timestamp_seconds[5m]) > 0
        for: 20m
        labels: {severity: critical}
        annotations:
          summary: "Sink {{ $labels.sink }} on {{ $labels.instance }} has records waiting and commits nothing."
      - alert: SluicePartitionHeldByTransaction
        expr: max by (sink, topic, partition) (sluice_sink_held_by_transaction_seconds) > 300
        labels: {severity: warning}
        annotations:
          summary: "An open transaction has held sink {{ $labels.sink }} at {{ $labels.topic }}/{{ $labels.partition }} for {{ $value | humanizeDuration }}."
      - alert: SluiceGroupMemberDown
        expr: min by (sink, member) (sluice_sink_member_up) == 0 and on (sink) max by (sink) (sluice_sink_member_up) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.sink }} is working without its member {{ $labels.member }}."
      - alert: SluiceOffsetsLost
        expr: |
          increase(sluice_sink_offsets_lost_total[1h]) > 0
          or (sluice_sink_offsets_lost_total > 0 and on (job, instance) time() - (sluice_config_start_timestamp_seconds or process_start_time_seconds) < 3600)
        labels: {severity: critical}
        annotations:
          summary: "Kafka lost offsets of sink {{ $labels.sink }} to {{ $labels.reason }}."
      - alert: SluiceOffsetsRepeated
        expr: |
          increase(sluice_sink_offsets_repeated_total[1h]) > 0
          or (sluice_sink_offsets_repeated_total > 0 and on (job, instance) time() - (sluice_config_start_timestamp_seconds or process_start_time_seconds) < 3600)
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.sink }} stored some offsets on two members."
      - alert: SluiceDeadLetters
        expr: |
          increase(sluice_sink_dead_letters_total[1h]) > 0
          or (sluice_sink_dead_letters_total > 0 and on (job, instance) time() - (sluice_config_start_timestamp_seconds or process_start_time_seconds) < 3600)
        labels: {severity: warning}
        annotations:
          summary: "Sink {{ $labels.sink }} put records into _dead."
      - alert: SluiceSinkDiscrepancy
        expr: |
          increase(sluice_sink_discrepancies_total[1h]) > 0
          or (sluice_sink_discrepancies_total > 0 and on (job, instance) time() - (sluice_config_start_timestamp_seconds or process_start_time_seconds) < 3600)
        labels: {severity: warning}
        annotations:
          summary: "Sink {{ $labels.sink }} on {{ $labels.instance }} found something other than it left it: {{ $labels.kind }}."
      - alert: SluiceTableBehind
        expr: max by (sink, table) (sluice_sink_table_behind_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Table {{ $labels.table }} of sink {{ $labels.sink }} is {{ $value | humanizeDuration }} behind its files."
      - alert: SluiceMergeFailing
        expr: max by (sink) (sluice_sink_merges_failing) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Sink {{ $labels.sink }} cannot merge {{ $value }} of its directories."
      - alert: SluiceExpiryFailing
        expr: sum by (sink) (increase(sluice_sink_errors_total{stage="expire"}[15m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Sink {{ $labels.sink }} keeps data that is past KEEP."
