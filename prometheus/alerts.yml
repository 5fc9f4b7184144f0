# Alerts on the metrics of `platio collect monitor --metrics`. Name this file under rule_files in
# prometheus.yml, or copy it to change the thresholds.
groups:
  - name: platio
    rules:
      - alert: PlatioDeviceStalled
        expr: platio_device_stuck_seconds >= 2 and on (job, instance) platio_recording == 1
        labels: {severity: critical}
        annotations:
          summary: >-
            A request to {{ $labels.device }} on {{ $labels.instance }} has been in flight for
            {{ $value | humanizeDuration }}

      - alert: PlatioThreadStalled
        expr: platio_thread_stuck_seconds >= 30 and on (job, instance) platio_recording == 1
        labels: {severity: warning}
        annotations:
          summary: >-
            A thread on {{ $labels.instance }} has waited for storage for
            {{ $value | humanizeDuration }}

      # For the stalls that begin and end between two scrapes. Prometheus 3 stores le as "2.0".
      - alert: PlatioSlowRequests
        expr: >-
          increase((platio_device_latency_seconds_count - ignoring (le)
                    platio_device_latency_seconds_bucket{le=~"2|2.0"})[10m:]) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.device }} on {{ $labels.instance }} took more than 2 s over a
            {{ $labels.op }} in the last 10 minutes

      - alert: PlatioDeviceErrors
        expr: increase(platio_device_errors_total{op=~"read|write|flush"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.device }} on {{ $labels.instance }} failed a {{ $labels.op }} in the last
            10 minutes

      # node-exporter goes on serving the last file, whatever became of platio. If the file is gone
      # too, this fires for a day.
      - alert: PlatioSilent
        expr: >-
          time() - last_over_time(platio_timestamp_seconds[1d]) > 180
          and on (job, instance) up == 1
        labels: {severity: warning}
        annotations:
          summary: >-
            platio on {{ $labels.instance }} has written no metrics for
            {{ $value | humanizeDuration }}: it has ended, or the disk that it writes to is stuck

      - alert: PlatioLosesRequests
        expr: increase(platio_lost_events_total{kind="requests"}[10m]) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: >-
            platio on {{ $labels.instance }} counts requests that it cannot record; raise
            --buffer-size

      - alert: PlatioCannotWrite
        expr: >-
          increase(platio_output_failures_total[30m]) > 0
          or increase(platio_incident_saves_total{outcome="failed"}[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: platio on {{ $labels.instance }} could not write a file; its log says why
