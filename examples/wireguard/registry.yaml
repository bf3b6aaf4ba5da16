# Two experiments on the lab's WireGuard mesh. The HAProxy lab's registry explains the common keys.
version: 1

defaults:
  system: mesh # A mesh is a network path, so a failed failover is also routed to switch.
  env: staging
  owner: network-team
  blast_radius: trivial
  business_hours_only: false # A lab may run at any hour. Leave this out for real systems.
  files: [] # Built-in faults need none.
  expects_failover: true
  detect_sla_seconds: 15
  alert_sla_seconds: 20
  max_duration_seconds: 60
  poll_interval_seconds: 1
  # A route takes a moment to move. An outage longer than this trips the watchdog.
  failover_tolerance_seconds: 5

targets:
  # PASS.
  - id: mesh-redundant-node
    enabled: true
    owner_signoff: true
    hypothesis: With east cut off, MeshNodeUnreachable fires and the portal's route moves to west within 5 s.
    fault:
      name: cut-east
      type: network
      protocol: udp
      port: 51820 # WireGuard's. Taking its interface down would also delete its routes, and would not expire.
      direction: both
      via: { ssh: east, ssh_config: ../../lab/ssh_config }
    probe:
      type: prometheus
      url: http://127.0.0.1:9090
      query: haproxy_server_status{proxy="mesh",server="east",state="UP"}
    service_probe: { type: http, url: 'http://127.0.0.1:8080/' }
    alert_source:
      type: alertmanager
      url: http://127.0.0.1:9093
      match: { alertname: MeshNodeUnreachable, server: east }

  # ABORTED, with a critical finding for niobe and switch: only west leads to the ledger.
  - id: mesh-single-point
    enabled: true
    owner_signoff: true
    hypothesis: With west cut off, MeshNodeUnreachable fires and the ledger is reachable again within 5 s.
    fault:
      name: cut-west
      type: network
      protocol: udp
      port: 51820
      direction: both
      via: { ssh: west, ssh_config: ../../lab/ssh_config }
    probe:
      type: prometheus
      url: http://127.0.0.1:9090
      query: haproxy_server_status{proxy="mesh",server="west",state="UP"}
    service_probe: { type: http, url: 'http://127.0.0.1:8081/' }
    alert_source:
      type: alertmanager
      url: http://127.0.0.1:9093
      match: { alertname: MeshNodeUnreachable, server: west }
