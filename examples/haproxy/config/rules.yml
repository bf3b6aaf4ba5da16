groups:
  - name: proxy
    rules:
      # Weak spot: a node left in DRAIN or MAINT serves nobody, yet it is not DOWN. To close the gap, use
      #   haproxy_server_status{state="UP"} == 0
      - alert: BackendDown
        expr: haproxy_server_status{state="DOWN"} == 1
        for: 2s
        annotations:
          summary: '{{ $labels.server }} is out of the pool {{ $labels.proxy }}'

      # A slow node passes its health checks, so the rule above never hears of it.
      - alert: BackendSlow
        expr: haproxy_server_check_duration_seconds > 0.25
        for: 2s
        annotations:
          summary: '{{ $labels.server }} is slow to answer in the pool {{ $labels.proxy }}'

  - name: host
    rules:
      # Prometheus keeps its old configuration, so without this nobody hears that the new one was turned down.
      - alert: ReloadFailed
        expr: prometheus_config_last_reload_successful == 0
        for: 2s

      # Only time at a low priority, so that your other work on this machine does not set it off.
      - alert: BackgroundLoad
        expr: avg(rate(node_cpu_seconds_total{mode="nice"}[5s])) > 0.2
        for: 2s

  - name: capacity
    rules:
      # Weak spot: the metric is haproxy_backend_current_queue, so this can never fire. "smith scan" finds that.
      - alert: QueueGrowing
        expr: haproxy_backend_curent_queue > 10
        for: 2s
