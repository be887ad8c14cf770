# promtool test rules alerts_test.yml. Each case has a series that must fire, and most have one that must not.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: an agent that stays down, and one that restarts
    interval: 1m
    input_series:
      - {series: 'up{job="sluice",instance="a"}', values: 1 0x10}
      - {series: 'up{job="sluice",instance="b"}', values: 1 0 0 1x8}
      - {series: 'up{job="other",instance="c"}', values: 0x11}
    alert_rule_test:
      - {eval_time: 4m, alertname: SluiceDown}
      - eval_time: 7m
        alertname: SluiceDown
        exp_alerts:
          - exp_labels: {severity: critical, job: sluice, instance: a}
            exp_annotations: {summary: "sluice on a does not answer."}

  - name: a crash loop, and one upgrade
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="sluice",instance="a"}', values: 0+60x5}
      - {series: 'process_start_time_seconds{job="sluice",instance="b"}', values: 0 60x4}
    alert_rule_test:
      - eval_time: 5m
        alertname: SluiceRestarting
        exp_alerts:
          - exp_labels: {severity: warning, job: sluice, instance: a}
            exp_annotations: {summary: "sluice on a started 5 times in 30 minutes."}

  - name: a wrong file that stays, and one that is mended
    interval: 1m
    input_series:
      - {series: 'sluice_config_last_reload_successful{instance="a"}', values: 1 0x10}
      - {series: 'sluice_config_last_reload_successful{instance="b"}', values: 1 0 0 1x8}
    alert_rule_test:
      - eval_time: 7m
        alertname: SluiceReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "sluice on a could not take its new configuration, and runs the old one."}

  - name: a reload while Kafka is away
    interval: 1m
    input_series:
      - {series: 'sluice_config_unclean_stops_total{instance="a"}', values: 0 0 1x70}
      - {series: 'sluice_config_unclean_stops_total{instance="b"}', values: 0x72}
    alert_rule_test:
      - eval_time: 3m
        alertname: SluiceReloadLostEvents
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "sluice on a was reloaded before Kafka had all that its sources held."}
      - {eval_time: 70m, alertname: SluiceReloadLostEvents}

  - name: a sink that a reload adds to an old process finds lost offsets before its first scrape
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{instance="a"}', values: 0x140}
      - {series: 'sluice_config_start_timestamp_seconds{instance="a"}', values: 0x69 4200x70}
      - {series: 'sluice_sink_offsets_lost_total{instance="a",sink="lake",reason="retention"}', values: _x70 5x70}
    alert_rule_test:
      - eval_time: 75m
        alertname: SluiceOffsetsLost
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, sink: lake, reason: retention}
            exp_annotations: {summary: "Kafka lost offsets of sink lake to retention."}
      - {eval_time: 135m, alertname: SluiceOffsetsLost}

  - name: scratch that stays full, and scratch that a roll empties
    interval: 1m
    input_series:
      - {series: 'sluice_scratch_bytes{instance="a"}', values: 90x20}
      - {series: 'sluice_scratch_bytes{instance="b"}', values: 90x8 0 90x10}
      - {series: 'sluice_scratch_limit_bytes{instance="a"}', values: 100x20}
      - {series: 'sluice_scratch_limit_bytes{instance="b"}', values: 100x20}
    alert_rule_test:
      - eval_time: 16m
        alertname: SluiceScratchNearlyFull
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Scratch files on a take 90% of their limit."}

  - name: a source that is ready for moments only, and a short outage
    interval: 1m
    input_series:
      - {series: 'sluice_source_ready{instance="a",source="app"}', values: 1x5 0 0 0 0 1 0 0 0 0}
      - {series: 'sluice_source_ready{instance="b",source="app"}', values: 1x9 0 0 1 1 1}
    alert_rule_test:
      - {eval_time: 7m, alertname: SluiceSourceNotReady}
      - eval_time: 13m
        alertname: SluiceSourceNotReady
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, source: app}
            exp_annotations: {summary: "Source app on a cannot deliver; /readyz says why."}

  - name: a backlog that grows, and one that shrinks
    interval: 1m
    input_series:
      - {series: 'sluice_source_backlog_bytes{instance="a",source="app"}', values: 209715200+1048576x20}
      - {series: 'sluice_source_backlog_bytes{instance="b",source="app"}', values: 900000000-1000000x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: SluiceSourceFallingBehind
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, source: app}
            exp_annotations: {summary: "Source app on a is 220MiB behind, and not catching up."}

  - name: drops, but not what a filter removed
    interval: 1m
    input_series:
      - {series: 'sluice_source_events_dropped_total{instance="a",source="app",reason="too_large"}', values: 0x20 3x30}
      - {series: 'sluice_source_events_dropped_total{instance="a",source="app",reason="filtered"}', values: 0+100x50}
      - {series: 'process_start_time_seconds{instance="a"}', values: 0x50}
    alert_rule_test:
      - {eval_time: 10m, alertname: SluiceEventsDropped}
      - eval_time: 22m
        alertname: SluiceEventsDropped
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, source: app, reason: too_large}
            exp_annotations: {summary: "Source app on a dropped events: too_large."}
      - {eval_time: 45m, alertname: SluiceEventsDropped}

  - name: a file that was deleted while the agent was down
    interval: 1m
    input_series:
      - {series: 'sluice_source_lost_bytes_total{instance="a",source="app"}', values: 4096x70}
      - {series: 'process_start_time_seconds{instance="a"}', values: 0x70}
    alert_rule_test:
      - eval_time: 2m
        alertname: SluiceFileLost
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, source: app}
            exp_annotations: {summary: "A file of source app on a vanished before it was read."}
      - {eval_time: 65m, alertname: SluiceFileLost}

  - name: a long outage of HDFS, and a NameNode failover
    interval: 1m
    input_series:
      - {series: 'sluice_sink_ready{instance="a",sink="lake"}', values: 1x5 0x15}
      - {series: 'sluice_sink_ready{instance="b",sink="lake"}', values: 1x15 0 0 1 1 1}
    alert_rule_test:
      - {eval_time: 12m, alertname: SluiceSinkNotReady}
      - eval_time: 19m
        alertname: SluiceSinkNotReady
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, sink: lake}
            exp_annotations: {summary: "Sink lake on a cannot store; /readyz says why."}

  - name: every worker gone, and a worker replaced
    interval: 1m
    input_series:
      - {series: 'sluice_sink_ready{instance="a",sink="lake"}', values: 1 1 stale}
      - {series: 'sluice_sink_ready{instance="a",sink="audit"}', values: 1 1 stale}
      - {series: 'sluice_sink_ready{instance="b",sink="audit"}', values: _ _ _ 1x20}
    alert_rule_test:
      - eval_time: 10m
        alertname: SluiceSinkHasNoWorkers
        exp_alerts:
          - exp_labels: {severity: critical, sink: lake}
            exp_annotations: {summary: "No worker runs sink lake, so nothing reports its lag."}

  - name: lag that grows, and the sawtooth of rolls
    interval: 1m
    input_series:
      - {series: 'sluice_sink_lag_seconds{sink="lake",topic="logs",partition="0"}', values: 0+60x25}
      - {series: 'sluice_sink_lag_seconds{sink="lake",topic="audit",partition="0"}', values: 0+60x5 0+60x5 0+60x5 0+60x5 0+60x5}
    alert_rule_test:
      - {eval_time: 18m, alertname: SluiceSinkLagging}
      - eval_time: 25m
        alertname: SluiceSinkLagging
        exp_alerts:
          - exp_labels: {severity: critical, sink: lake, topic: logs}
            exp_annotations: {summary: "Sink lake is 25m 0s behind on logs."}

  - name: a worker that never commits, one that does, and an idle one
    interval: 1m
    input_series:
      - {series: 'sluice_sink_lag_records{instance="a",sink="lake",partition="0"}', values: 9x25}
      - {series: 'sluice_sink_last_commit_timestamp_seconds{instance="a",sink="lake"}', values: 0x25}
      - {series: 'sluice_sink_lag_records{instance="b",sink="lake",partition="1"}', values: 9x25}
      - {series: 'sluice_sink_last_commit_timestamp_seconds{instance="b",sink="lake"}', values: 0x9 600x9 1200x9}
      - {series: 'sluice_sink_lag_records{instance="c",sink="lake",partition="2"}', values: 0x25}
      - {series: 'sluice_sink_last_commit_timestamp_seconds{instance="c",sink="lake"}', values: 0x25}
    alert_rule_test:
      - {eval_time: 15m, alertname: SluiceSinkStalled}
      - eval_time: 25m
        alertname: SluiceSinkStalled
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, sink: lake}
            exp_annotations: {summary: "Sink lake on a has records waiting and commits nothing."}

  - name: a transaction that hangs, and one that times out
    interval: 1m
    input_series:
      - {series: 'sluice_sink_held_by_transaction_seconds{sink="lake",topic="logs",partition="3"}', values: 0+60x6}
      - {series: 'sluice_sink_held_by_transaction_seconds{sink="lake",topic="logs",partition="4"}', values: 0x5 60}
    alert_rule_test:
      - eval_time: 6m
        alertname: SluicePartitionHeldByTransaction
        exp_alerts:
          - exp_labels: {severity: warning, sink: lake, topic: logs, partition: "3"}
            exp_annotations: {summary: "An open transaction has held sink lake at logs/3 for 6m 0s."}

  - name: a group on its spare, and a lone sink that is down
    interval: 1m
    input_series:
      - {series: 'sluice_sink_member_up{sink="lakes",member="main"}', values: 0x12}
      - {series: 'sluice_sink_member_up{sink="lakes",member="spare"}', values: 1x12}
      - {series: 'sluice_sink_member_up{sink="lone",member="lone"}', values: 0x12}
    alert_rule_test:
      - {eval_time: 5m, alertname: SluiceGroupMemberDown}
      - eval_time: 11m
        alertname: SluiceGroupMemberDown
        exp_alerts:
          - exp_labels: {severity: warning, sink: lakes, member: main}
            exp_annotations: {summary: "Group lakes is working without its member main."}

  - name: offsets lost before the first scrape
    interval: 1m
    input_series:
      - {series: 'sluice_sink_offsets_lost_total{instance="a",sink="lake",reason="retention"}', values: 500x70}
      - {series: 'sluice_sink_offsets_lost_total{instance="a",sink="lake",reason="truncation"}', values: 0x70}
      - {series: 'process_start_time_seconds{instance="a"}', values: 0x70}
    alert_rule_test:
      - eval_time: 2m
        alertname: SluiceOffsetsLost
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, sink: lake, reason: retention}
            exp_annotations: {summary: "Kafka lost offsets of sink lake to retention."}
      - {eval_time: 65m, alertname: SluiceOffsetsLost}

  - name: offsets lost by an old process
    interval: 1m
    input_series:
      - {series: 'sluice_sink_offsets_lost_total{instance="a",sink="lake",reason="retention"}', values: 0x65 7x5}
      - {series: 'process_start_time_seconds{instance="a"}', values: 0x70}
    alert_rule_test:
      - {eval_time: 64m, alertname: SluiceOffsetsLost}
      - eval_time: 68m
        alertname: SluiceOffsetsLost
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, sink: lake, reason: retention}
            exp_annotations: {summary: "Kafka lost offsets of sink lake to retention."}

  - name: an overlap between members
    interval: 1m
    input_series:
      - {series: 'sluice_sink_offsets_repeated_total{instance="a",sink="lakes"}', values: 0x5 40x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: SluiceOffsetsRepeated}
      - eval_time: 8m
        alertname: SluiceOffsetsRepeated
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, sink: lakes}
            exp_annotations: {summary: "Group lakes stored some offsets on two members."}

  - name: dead letters
    interval: 1m
    input_series:
      - {series: 'sluice_sink_dead_letters_total{instance="a",sink="lake"}', values: 0x5 1x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: SluiceDeadLetters}
      - eval_time: 8m
        alertname: SluiceDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, sink: lake}
            exp_annotations: {summary: "Sink lake put records into _dead."}

  - name: times that are not read, a few lines without one, and an extractor that seldom matches
    interval: 1m
    input_series:
      - {series: 'sluice_source_events_attempted_total{instance="a",source="app"}', values: 0+100x30}
      - {series: 'sluice_source_interceptor_misses_total{instance="a",source="app",interceptor="time"}', values: 0x10 100+100x20}
      - {series: 'sluice_source_interceptor_misses_total{instance="a",source="app",interceptor="rare"}', values: 0+5x30}
      - {series: 'sluice_source_interceptor_misses_total{instance="a",source="app",interceptor="user"}', values: 0+90x30}
      - {series: 'sluice_source_interceptor_info{instance="a",source="app",interceptor="time",type="timestamp"}', values: 1x30}
      - {series: 'sluice_source_interceptor_info{instance="a",source="app",interceptor="rare",type="timestamp"}', values: 1x30}
      - {series: 'sluice_source_interceptor_info{instance="a",source="app",interceptor="user",type="regex_extractor"}', values: 1x30}
      - {series: 'sluice_source_events_attempted_total{instance="b",source="idle"}', values: 7x30}
      - {series: 'sluice_source_interceptor_misses_total{instance="b",source="idle",interceptor="time"}', values: 7x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: SluiceEventTimesUnread}
      - eval_time: 28m
        alertname: SluiceEventTimesUnread
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, source: app, interceptor: time}
            exp_annotations: {summary: "Interceptor time of source app on a reads no time in 100% of the events."}

  - name: a source's discrepancy before the first scrape, and a later one
    interval: 1m
    input_series:
      - {series: 'sluice_source_discrepancies_total{job="sluice",instance="a",source="app",kind="early"}', values: 1x70}
      - {series: 'sluice_source_discrepancies_total{job="sluice",instance="a",source="app",kind="late"}', values: 0x65 1x5}
      - {series: 'process_start_time_seconds{job="sluice",instance="a"}', values: 0x70}
    alert_rule_test:
      - eval_time: 2m
        alertname: SluiceSourceDiscrepancy
        exp_alerts:
          - exp_labels: {severity: warning, job: sluice, instance: a, source: app, kind: early}
            exp_annotations: {summary: "Source app on a found something other than it left it: early."}
      - {eval_time: 64m, alertname: SluiceSourceDiscrepancy}
      - eval_time: 68m
        alertname: SluiceSourceDiscrepancy
        exp_alerts:
          - exp_labels: {severity: warning, job: sluice, instance: a, source: app, kind: late}
            exp_annotations: {summary: "Source app on a found something other than it left it: late."}

  - name: a sink's discrepancy before the first scrape, and a later one
    interval: 1m
    input_series:
      - {series: 'sluice_sink_discrepancies_total{job="sluice",instance="a",sink="lake",kind="early"}', values: 1x70}
      - {series: 'sluice_sink_discrepancies_total{job="sluice",instance="a",sink="lake",kind="late"}', values: 0x65 1x5}
      - {series: 'process_start_time_seconds{job="sluice",instance="a"}', values: 0x70}
    alert_rule_test:
      - eval_time: 2m
        alertname: SluiceSinkDiscrepancy
        exp_alerts:
          - exp_labels: {severity: warning, job: sluice, instance: a, sink: lake, kind: early}
            exp_annotations: {summary: "Sink lake on a found something other than it left it: early."}
      - {eval_time: 64m, alertname: SluiceSinkDiscrepancy}
      - eval_time: 68m
        alertname: SluiceSinkDiscrepancy
        exp_alerts:
          - exp_labels: {severity: warning, job: sluice, instance: a, sink: lake, kind: late}
            exp_annotations: {summary: "Sink lake on a found something other than it left it: late."}

  - name: a table that falls behind, and one that registers every minute
    interval: 1m
    input_series:
      - {series: 'sluice_sink_table_behind_seconds{sink="lake",table="logs.web"}', values: 0+60x30}
      - {series: 'sluice_sink_table_behind_seconds{sink="lake",table="logs.app"}', values: 55x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: SluiceTableBehind}
      - eval_time: 20m
        alertname: SluiceTableBehind
        exp_alerts:
          - exp_labels: {severity: warning, sink: lake, table: logs.web}
            exp_annotations: {summary: "Table logs.web of sink lake is 20m 0s behind its files."}

  - name: a merge and an expiry that keep failing, and ones that fail once
    interval: 1m
    input_series:
      - {series: 'sluice_sink_merges_failing{sink="lake"}', values: 2x90}
      - {series: 'sluice_sink_merges_failing{sink="pond"}', values: 0x15 1x3 0x70}
      - {series: 'sluice_sink_errors_total{sink="lake",stage="expire"}', values: 0+1x90}
      - {series: 'sluice_sink_errors_total{sink="pond",stage="expire"}', values: 0x60 1x30}
    alert_rule_test:
      - eval_time: 18m
        alertname: SluiceMergeFailing
        exp_alerts:
          - exp_labels: {severity: warning, sink: lake}
            exp_annotations: {summary: "Sink lake cannot merge 2 of its directories."}
      - eval_time: 70m
        alertname: SluiceExpiryFailing
        exp_alerts:
          - exp_labels: {severity: warning, sink: lake}
            exp_annotations: {summary: "Sink lake keeps data that is past KEEP."}
