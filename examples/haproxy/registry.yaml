# Eight experiments on the lab's HAProxy. To enroll a proxy of your own, copy `defaults` and a target.
version: 1

# Every target inherits these, and may set its own.
defaults:
  system: proxy
  env: staging
  owner: platform-team
  blast_radius: trivial # Anything above trivial waits for a person's approval.
  business_hours_only: false # A lab may run at any hour. Leave this out for real systems.
  files: [] # What scripts read, such as a library. A run pins these and the scripts, against a checkout.

  # The circuit breaker: the site as its users see it. If it fails, Smith restores at once.
  service_probe: { type: http, url: 'http://127.0.0.1:8080/' }

  # The lab scrapes every second. With the usual 15 s scrape and `for: 1m`, think of 45, 150 and 300.
  detect_sla_seconds: 10
  alert_sla_seconds: 15
  max_duration_seconds: 60
  late_grace_seconds: 2 # How long to watch past an SLA, to tell "late" from "never".
  poll_interval_seconds: 1

targets:
  # PASS.
  - id: web-node-killed
    enabled: true # These two are never inherited: each target opts in by itself.
    owner_signoff: true
    hypothesis: With web-b killed, Prometheus sees it, BackendDown fires and users notice nothing.
    # No built-in fault kills, so this target has a script of its own: argument lists, run with no shell, in this folder.
    inject: { name: kill-web-b, run: [./actions/node.sh, kill, web-b] }
    restore: { name: start-web-b, run: [./actions/node.sh, start, web-b] }
    # Optional. Exits 0 while the fault is in effect, so that an inject that did nothing is not blamed on the monitoring.
    fault_check: { name: web-b-is-dead, run: [./actions/node.sh, is-dead, web-b] }
    # What the monitoring says of the part that is touched: 1 is up, 0 is down.
    probe:
      type: prometheus
      url: http://127.0.0.1:9090
      query: haproxy_server_status{proxy="web",server="web-b",state="UP"}
    # Only an alert with exactly these labels counts.
    alert_source:
      type: alertmanager
      url: http://127.0.0.1:9093
      match: { alertname: BackendDown, server: web-b }
    expects_failover: true

  # PASS: the node stays in the pool, so only its latency gives it away.
  - id: web-node-slow
    enabled: true
    owner_signoff: true
    hypothesis: With web-b slowed, Prometheus sees its latency, BackendSlow fires and users are still served.
    fault: { name: slow-web-b, type: process, pid_file: ../../lab/web-b.pid, mode: stutter, pause_ms: 900 }
    probe:
      type: prometheus
      url: http://127.0.0.1:9090
      query: haproxy_server_check_duration_seconds{proxy="web",server="web-b"} <= bool 0.25
    alert_source:
      type: alertmanager
      url: http://127.0.0.1:9093
      match: { alertname: BackendSlow, server: web-b }
    expects_failover: true

  # FAIL, with a high finding: the rule watches only DOWN, so nobody hears of a drained node.
  - id: web-node-drained
    enabled: true
    owner_signoff: true
    hypothesis: With web-a drained, Prometheus sees it, BackendDown fires and users notice nothing.
    fault: { name: drain-web-a, type: haproxy, socket: ../../lab/admin.sock, server: web/web-a, mode: drain }
    probe:
      type: prometheus
      url: http://127.0.0.1:9090
      query: haproxy_server_status{proxy="web",server="web-a",state="UP"}
    alert_source:
      type: alertmanager
      url: http://127.0.0.1:9093
      match: { alertname: BackendDown, server: web-a }
    expects_failover: true
    alert_sla_seconds: 10

  # ABORTED, with a critical finding: failover is claimed, and the pool has one node.
  - id: reports-no-spare
    enabled: true
    owner_signoff: true
    hypothesis: With reports-a frozen, BackendDown fires and the reports stay available.
    fault: { name: freeze-reports-a, type: process, pid_file: ../../lab/reports-a.pid }
    probe:
      type: prometheus
      url: http://127.0.0.1:9090
      query: haproxy_server_status{proxy="reports",server="reports-a",state="UP"}
    service_probe: { type: http, url: 'http://127.0.0.1:8080/reports' }
    alert_source:
      type: alertmanager
      url: http://127.0.0.1:9093
      match: { alertname: BackendDown, server: reports-a }
    expects_failover: true

  # ABORTED as failed_open, with a critical finding: without its gateway, /admin serves anybody.
  - id: admin-fails-open
    enabled: true
    owner_signoff: true
    hypothesis: With its gateway frozen, the admin area stays shut to strangers and BackendDown fires.
    fault: { name: freeze-admin-auth, type: process, pid_file: ../../lab/admin-auth.pid }
    probe:
      type: prometheus
      url: http://127.0.0.1:9090
      query: haproxy_server_status{proxy="admin",server="admin-auth",state="UP"}
    # A request with no credentials, which must never get through.
    must_deny: { type: http, url: 'http://127.0.0.1:8080/admin', expect_status: 401 }
    alert_source:
      type: alertmanager
      url: http://127.0.0.1:9093
      match: { alertname: BackendDown, server: admin-auth }
    expects_failover: false

  # PASS, once approved: the same fault, on an area that fails closed.
  - id: billing-fails-closed
    enabled: true
    owner_signoff: true
    hypothesis: With its gateway frozen, the billing area stays shut to strangers and BackendDown fires.
    blast_radius: low # Staff lose the billing area while the fault lasts.
    fault: { name: freeze-billing-auth, type: process, pid_file: ../../lab/billing-auth.pid }
    probe:
      type: prometheus
      url: http://127.0.0.1:9090
      query: haproxy_server_status{proxy="billing",server="billing-auth",state="UP"}
    must_deny: { type: http, url: 'http://127.0.0.1:8080/billing', expect_status: 401 }
    alert_source:
      type: alertmanager
      url: http://127.0.0.1:9093
      match: { alertname: BackendDown, server: billing-auth }
    expects_failover: false

  # PASS: a file is swapped, and Prometheus is told to reload it. Both are the lab's own.
  - id: monitoring-reload-fails
    enabled: true
    owner_signoff: true
    hypothesis: With a broken configuration, Prometheus keeps the old one and ReloadFailed fires.
    fault:
      name: break-prometheus-yml
      type: file
      path: ../../lab/prometheus.yml
      with: ../../lab/broken.yml
      reload: { pid_file: ../../lab/prometheus.pid }
    probe: { type: prometheus, url: 'http://127.0.0.1:9090', query: prometheus_config_last_reload_successful }
    alert_source: { type: alertmanager, url: 'http://127.0.0.1:9093', match: { alertname: ReloadFailed } }
    expects_failover: false

  # PASS, on a machine with time to spare: the load runs at idle priority, for some seconds.
  - id: host-cpu-busy
    enabled: true
    owner_signoff: true
    hypothesis: With every core 60% busy, BackgroundLoad fires and users notice nothing.
    fault: { type: cpu, percent: 60 }
    probe:
      type: prometheus
      url: http://127.0.0.1:9090
      query: avg(rate(node_cpu_seconds_total{mode="nice"}[5s])) <= bool 0.2
    alert_source: { type: alertmanager, url: 'http://127.0.0.1:9093', match: { alertname: BackgroundLoad } }
    expects_failover: false
    detect_sla_seconds: 20
    alert_sla_seconds: 25
