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
