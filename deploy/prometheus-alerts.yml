# Scrape /metrics from one web process, with `authorization: {credentials: METRICS_TOKEN}`.
groups:
  - name: outbox
    rules:
      - alert: OutboxHasNoWorker
        expr: outbox_workers == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No worker is draining database {{ $labels.database }}.

      - alert: OutboxIsLagging
        expr: outbox_lag_seconds > 300
        for: 5m
        labels: {severity: page}
        annotations:
          summary: The oldest due {{ $labels.queue }} has waited {{ $value | humanizeDuration }}.

      - alert: OutboxHasSetAsideRows
        expr: outbox_rows{state="set_aside"} > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} {{ $labels.queue }}s wait for someone to retry or discard them."

      - alert: OutboxIsFailing
        expr: >
          sum without (outcome) (rate(outbox_outcomes_total{outcome!="processed"}[10m]))
          / sum without (outcome) (rate(outbox_outcomes_total[10m])) > 0.1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: Over a tenth of the attempts at {{ $labels.name }} are failing.

      - alert: OutboxWakeUpsAreDegraded
        expr: outbox_workers_polling > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Workers cannot LISTEN, so work starts up to a second late.

      - alert: OutboxVacuumIsHeldBack
        expr: outbox_long_transaction_seconds > 3600
        labels: {severity: ticket}
        annotations:
          summary: A transaction has been open for {{ $value | humanizeDuration }}.

      - alert: OutboxMetricsAreMissing
        expr: absent(outbox_healthy)
        for: 5m
        labels: {severity: page}
        annotations:
          summary: The outbox's metrics cannot be scraped. The database may be down.
