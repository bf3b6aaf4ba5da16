groups:
  - name: mesh
    rules:
      - alert: MeshNodeUnreachable
        expr: haproxy_server_status{proxy="mesh",state="UP"} == 0
        for: 2s
        annotations:
          summary: '{{ $labels.server }} does not answer through its tunnel'
