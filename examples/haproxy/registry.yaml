# Five experiments on the lab's HAProxy. To enroll a proxy of your own, copy `defaults` and the first target.
version: 1

# Every target inherits these, and may set its own.
defaults:
  system: proxy
  env: staging
  owner: platform-team
  blast_radius: trivial # Anything above trivial waits for a person's approval.
  business_hours_only: false # A lab may run at any hour. Leave this out for real systems.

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
    # Argument lists, run with no shell, in this file's folder.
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

  # FAIL, with a high finding: the rule watches only DOWN, so nobody hears of a drained node.
  - id: web-node-drained
    enabled: true
    owner_signoff: true
    hypothesis: With web-a drained, Prometheus sees it, BackendDown fires and users notice nothing.
    inject: { name: drain-web-a, run: [./actions/drain.sh, drain, web, web-a] }
    restore: { name: ready-web-a, run: [./actions/drain.sh, ready, web, web-a] }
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
    hypothesis: With reports-a killed, BackendDown fires and the reports stay available.
    inject: { name: kill-reports-a, run: [./actions/node.sh, kill, reports-a] }
    restore: { name: start-reports-a, run: [./actions/node.sh, start, reports-a] }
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
    hypothesis: With its gateway killed, the admin area stays shut to strangers and BackendDown fires.
    inject: { name: kill-admin-auth, run: [./actions/node.sh, kill, admin-auth] }
    restore: { name: start-admin-auth, run: [./actions/node.sh, start, admin-auth] }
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
    hypothesis: With its gateway killed, the billing area stays shut to strangers and BackendDown fires.
    blast_radius: low # Staff lose the billing area while the fault lasts.
    inject: { name: kill-billing-auth, run: [./actions/node.sh, kill, billing-auth] }
    restore: { name: start-billing-auth, run: [./actions/node.sh, start, billing-auth] }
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
