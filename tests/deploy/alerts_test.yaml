# Unit tests for `promtool test rules`: each alert is inactive first, then fires.
rule_files: [../../deploy/chart/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a node stops reporting
    interval: 1m
    input_series:
      - series: 'zipper_ready{job="z",instance="a"}'
        values: 1x5 stale
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="ZipperDown"}', value: 1}]

  - name: one of two nodes is not ready
    interval: 1m
    input_series:
      - series: 'zipper_ready{job="z",instance="a"}'
        values: 1x20
      - series: 'zipper_ready{job="z",instance="b"}'
        values: 0x20
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="ZipperNodeNotReady"}', value: 1}]

  - name: the first DATA_LOSS error, and a later one
    interval: 1m
    input_series:
      - series: 'zipper_calls_total{job="z",instance="a",code="DATA_LOSS"}'
        values: _x5 1x90 2x10
      - series: 'zipper_calls_total{job="z",instance="a",code="OK"}'
        values: 0+1x100
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples: [{labels: '{alertname="ZipperDataLoss"}', value: 1}]
      - expr: *firing
        eval_time: 80m
        exp_samples: []
      - expr: *firing
        eval_time: 100m
        exp_samples: [{labels: '{alertname="ZipperDataLoss"}', value: 1}]

  - name: one of two tables is quarantined, and then restored
    interval: 1m
    input_series:
      - series: 'zipper_table_quarantined{job="z",instance="a",table="users"}'
        values: 0x5 1x5 0x5
      - series: 'zipper_table_quarantined{job="z",instance="a",table="orders"}'
        values: 0x17
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples: [{labels: '{alertname="ZipperTableQuarantined"}', value: 1}]
      - expr: *firing
        eval_time: 13m
        exp_samples: []

  - name: a failed write
    interval: 1m
    input_series:
      - series: 'zipper_table_failed{job="z",instance="a",table="users"}'
        values: 0x5 1x5
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: []
      - expr: *firing
        eval_time: 10m
        exp_samples: [{labels: '{alertname="ZipperWritesFailing"}', value: 1}]

  - name: a failed compaction
    interval: 1m
    input_series:
      - series: 'zipper_rocksdb_background_errors_total{job="z",instance="a",table="users"}'
        values: 0x5 1x5
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 10m
        exp_samples: [{labels: '{alertname="ZipperBackgroundErrors"}', value: 1}]

  - name: a long stall
    interval: 1m
    input_series:
      - series: 'zipper_rocksdb_stalled{job="z",instance="a",table="users"}'
        values: 1x15
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="ZipperWritesStalled"}', value: 1}]

  - name: free space below the largest table, then below 1 GiB
    interval: 1m
    input_series:
      - series: 'zipper_disk_free_bytes{job="z",instance="a"}'
        values: 9e9x15 4e9x45 1e9x15
      - series: 'zipper_table_disk_bytes{job="z",instance="a",table="users"}'
        values: 5e9x30 1x45
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: []
      - expr: *firing
        eval_time: 30m
        exp_samples: [{labels: '{alertname="ZipperDiskLow"}', value: 1}]
      - expr: *firing
        eval_time: 55m
        exp_samples: []
      - expr: *firing
        eval_time: 75m
        exp_samples: [{labels: '{alertname="ZipperDiskLow"}', value: 1}]

  - name: a rejected load
    interval: 1m
    input_series:
      - series: 'zipper_loads_total{job="z",instance="a",table="users",outcome="refused"}'
        values: _x5 1x90 2x10
      - series: 'zipper_loads_total{job="z",instance="a",table="users",outcome="committed"}'
        values: 0+1x100
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples: [{labels: '{alertname="ZipperLoadRefused"}', value: 1}]
      - expr: *firing
        eval_time: 80m
        exp_samples: []
      - expr: *firing
        eval_time: 100m
        exp_samples: [{labels: '{alertname="ZipperLoadRefused"}', value: 1}]

  - name: no load for over 26 hours
    interval: 5m
    input_series:
      - series: 'zipper_table_last_load_timestamp_seconds{job="z",instance="a",table="users"}'
        values: 0x330
    promql_expr_test:
      - expr: *firing
        eval_time: 25h
        exp_samples: []
      - expr: *firing
        eval_time: 27h
        exp_samples: [{labels: '{alertname="ZipperTableStale"}', value: 1}]

  - name: a backup after two hours, then a restart and no further backup
    interval: 5m
    input_series:
      - series: 'zipper_build_info{job="z",instance="a"}'
        values: 1x350
      - series: 'zipper_last_backup_timestamp_seconds{job="z",instance="a"}'
        values: _x24 7200x12 stale
    promql_expr_test:
      - expr: *firing
        eval_time: 1h
        exp_samples: []
      - expr: *firing
        eval_time: 27h
        exp_samples: []
      - expr: *firing
        eval_time: 29h
        exp_samples: [{labels: '{alertname="ZipperBackupMissing"}', value: 1}]

  - name: a failover, then no owner
    interval: 1m
    input_series:
      - series: 'zipper_cluster_owner{job="z",instance="a",partition="0"}'
        values: 1x3 0x12
      - series: 'zipper_cluster_owner{job="z",instance="b",partition="0"}'
        values: 0x4 1x5 0x5
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 14m
        exp_samples: [{labels: '{alertname="ZipperPartitionWithoutOwner"}', value: 1}]

  - name: growing lag
    interval: 1m
    input_series:
      - series: 'zipper_cluster_lag_seconds{job="z",instance="a",partition="0"}'
        values: 0+10x20
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="ZipperNodeLagging"}', value: 1}]

  - name: erased rows remain in Kafka
    interval: 1m
    input_series:
      - series: 'zipper_cluster_purge_overdue_seconds{job="z",instance="a",partition="0"}'
        values: 0+60x70
    promql_expr_test:
      - expr: *firing
        eval_time: 50m
        exp_samples: []
      - expr: *firing
        eval_time: 70m
        exp_samples: [{labels: '{alertname="ZipperPurgeOverdue"}', value: 1}]

  - name: a sync fails, and then succeeds on another node
    interval: 1m
    input_series:
      - series: 'zipper_job_failed{job="z",instance="a",table="t",kind="sync",name="n"}'
        values: 0x4 1x30
      - series: 'zipper_job_last_report_timestamp_seconds{job="z",instance="a",table="t",kind="sync",name="n"}'
        values: 0x4 300x30
      - series: 'zipper_job_failed{job="z",instance="b",table="t",kind="sync",name="n"}'
        values: _x20 0x15
      - series: 'zipper_job_last_report_timestamp_seconds{job="z",instance="b",table="t",kind="sync",name="n"}'
        values: _x20 1200x15
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="ZipperJobFailed"}', value: 1}]
      - expr: *firing
        eval_time: 25m
        exp_samples: []

  - name: a failed job is retired on another node
    interval: 1m
    input_series:
      - series: 'zipper_job_failed{job="z",instance="a",table="t",kind="sync",name="n"}'
        values: 1x30
      - series: 'zipper_job_last_report_timestamp_seconds{job="z",instance="a",table="t",kind="sync",name="n"}'
        values: 0x30
      - series: 'zipper_job_last_report_timestamp_seconds{job="z",instance="b",table="t",kind="sync",name="n"}'
        values: _x20 1200x10
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="ZipperJobFailed"}', value: 1}]
      - expr: *firing
        eval_time: 25m
        exp_samples: []

  - name: a consumer is killed, and a publisher stops cleanly
    interval: 1m
    input_series:
      - series: 'zipper_job_running{job="z",instance="a",table="t",kind="consume",name="n"}'
        values: 1x40
      - series: 'zipper_job_last_report_timestamp_seconds{job="z",instance="a",table="t",kind="consume",name="n"}'
        values: 0+60x10 600x30
      - series: 'zipper_job_running{job="z",instance="a",table="t",kind="publish",name="n"}'
        values: 0x40
      - series: 'zipper_job_last_report_timestamp_seconds{job="z",instance="a",table="t",kind="publish",name="n"}'
        values: 0x40
    promql_expr_test:
      - expr: *firing
        eval_time: 28m
        exp_samples: []
      - expr: *firing
        eval_time: 35m
        exp_samples: [{labels: '{alertname="ZipperJobSilent"}', value: 1}]

  - name: a consumer falls behind
    interval: 1m
    input_series:
      - series: 'zipper_job_running{job="z",instance="a",table="t",kind="consume",name="n"}'
        values: 1x40
      - series: 'zipper_job_last_report_timestamp_seconds{job="z",instance="a",table="t",kind="consume",name="n"}'
        values: 0+60x40
      - series: 'zipper_job_lag{job="z",instance="a",table="t",kind="consume",name="n"}'
        values: 0+10000x40
    promql_expr_test:
      - expr: *firing
        eval_time: 24m
        exp_samples: []
      - expr: *firing
        eval_time: 30m
        exp_samples: [{labels: '{alertname="ZipperJobLagging"}', value: 1}]
