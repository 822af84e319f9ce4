# Prometheus alert rules. The chart replaces each {job=~".+" with a selector for its own release.
groups:
  - name: zipper
    rules:
      - alert: ZipperDown
        expr: >-
          max by (namespace, job) (max_over_time(zipper_ready{job=~".+"}[7d]))
          unless max by (namespace, job) (zipper_ready{job=~".+"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No node of {{ $labels.job }} is ready.

      - alert: ZipperNodeNotReady
        expr: zipper_ready{job=~".+"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not ready; /readyz returns the reason."

      # A counter first appears at 1, where increase() sees no change, so also match new series.
      - alert: ZipperDataLoss
        expr: >-
          sum by (namespace, job, instance) (
          increase(zipper_calls_total{job=~".+",code="DATA_LOSS"}[1h]) > 0
          or (zipper_calls_total{job=~".+",code="DATA_LOSS"}
          unless zipper_calls_total{job=~".+",code="DATA_LOSS"} offset 1h))
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has read corrupt data; run zipper verify."

      - alert: ZipperTableQuarantined
        expr: zipper_table_quarantined{job=~".+"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.table }} is quarantined on {{ $labels.instance }}; restore or drop it."

      - alert: ZipperWritesFailing
        expr: zipper_table_failed{job=~".+"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The last write to {{ $labels.table }} failed; check the disk.

      - alert: ZipperBackgroundErrors
        expr: increase(zipper_rocksdb_background_errors_total{job=~".+"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: A flush or compaction of {{ $labels.table }} failed; check the disk.

      - alert: ZipperWritesStalled
        expr: zipper_rocksdb_stalled{job=~".+"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Writes to {{ $labels.table }} are stalled by pending compaction.

      # A full compaction rewrites a table before it frees the old files.
      - alert: ZipperDiskLow
        expr: >-
          zipper_disk_free_bytes{job=~".+"} < 2^30
          or zipper_disk_free_bytes{job=~".+"} < max without (table) (zipper_table_disk_bytes{job=~".+"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has less free disk space than 1 GiB or than its largest table."

      - alert: ZipperLoadRefused
        expr: >-
          sum by (namespace, job, table) (
          increase(zipper_loads_total{job=~".+",outcome=~"refused|failed"}[1h]) > 0
          or (zipper_loads_total{job=~".+",outcome=~"refused|failed"}
          unless zipper_loads_total{job=~".+",outcome=~"refused|failed"} offset 1h))
        labels: {severity: warning}
        annotations:
          summary: A load into {{ $labels.table }} was rejected or failed; the log has the reason.

      - alert: ZipperTableStale
        expr: >-
          time() - max by (namespace, job, table)
          (zipper_table_last_load_timestamp_seconds{job=~".+"}) > 26 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} has had no load for over 26 hours."

      # A node keeps its reports when a table gets a new owner, so only the latest report counts.
      - alert: ZipperJobFailed
        expr: >-
          zipper_job_failed{job=~".+"} == 1
          and topk by (namespace, job, table, kind, name)
          (1, zipper_job_last_report_timestamp_seconds{job=~".+"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The {{ $labels.kind }} job {{ $labels.name }} has failed;
            zipper jobs {{ $labels.table }} shows why, and --retire removes an obsolete job.

      - alert: ZipperJobSilent
        expr: >-
          zipper_job_running{job=~".+"} == 1
          and topk by (namespace, job, table, kind, name)
          (1, zipper_job_last_report_timestamp_seconds{job=~".+"}) < time() - 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The {{ $labels.kind }} job {{ $labels.name }} of {{ $labels.table }} was killed or
            hangs: it has not reported for 20 minutes.

      - alert: ZipperJobLagging
        expr: >-
          (zipper_job_lag{job=~".+",kind="consume"} > 100000
          or zipper_job_lag{job=~".+",kind="publish"} > 100)
          and zipper_job_running{job=~".+"} == 1
          and topk by (namespace, job, table, kind, name)
          (1, zipper_job_last_report_timestamp_seconds{job=~".+"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            The {{ $labels.kind }} job {{ $labels.name }} of {{ $labels.table }} is
            {{ $value }} events or commits behind.

      # A restart clears the metric, so use its maximum over the period.
      - alert: ZipperBackupMissing
        expr: >-
          max by (namespace, job) (zipper_build_info{job=~".+"})
          and max by (namespace, job) (zipper_build_info{job=~".+"} offset 26h)
          unless max by (namespace, job)
          (max_over_time(zipper_last_backup_timestamp_seconds{job=~".+"}[26h])) > time() - 26 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has had no backup for over 26 hours."

      - alert: ZipperPartitionWithoutOwner
        expr: sum by (namespace, job, partition) (zipper_cluster_owner{job=~".+"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The tables of partition {{ $labels.partition }} have no owner and cannot be written.

      - alert: ZipperNodeLagging
        expr: max without (partition) (zipper_cluster_lag_seconds{job=~".+"}) > 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is over 30 seconds behind Kafka."

      - alert: ZipperPurgeOverdue
        expr: >-
          max by (namespace, job, partition)
          (zipper_cluster_purge_overdue_seconds{job=~".+"}) > 3600
        labels: {severity: warning}
        annotations:
          summary: Erased or dropped rows are still in partition {{ $labels.partition }}.
