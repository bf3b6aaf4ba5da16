# The allow-list: Smith touches only what is enrolled here. README.md, beside this file, has the checklist.
version: 1

# Any key of a target but id, enabled and owner_signoff.
defaults:
  timezone: America/New_York

# "smith enroll" writes an entry from an alert rule. To write one by hand, remove the # that starts each line below.
targets:
#  - id: staging-proxy
#    system: proxy
#    env: staging # or prod, with a staging_twin
#    enabled: true
#    owner: platform-team
#    owner_signoff: false # the owner changes this to true
#    hypothesis: With node b frozen, its probe turns, the on-call alert fires and users notice nothing.
#    blast_radius: low # trivial, low, medium or high; all but trivial need an approval
#    fault: # "smith faults" lists the types
#      type: process
#      pid_file: /run/node-b.pid
#    files: [] # what its scripts read, or a fault's ssh_config: a run pins these and the programs
#    probe: # what the monitoring says of the touched part
#      type: prometheus
#      url: http://127.0.0.1:9090
#      query: up{job="proxy", node="b"}
#    service_probe: # the whole service, as its users see it
#      type: http
#      url: http://127.0.0.1:8080/health
#    alert_source:
#      type: alertmanager
#      url: http://127.0.0.1:9093
#      match: { alertname: ProxyNodeDown, node: b }
#    expects_failover: true
#    detect_sla_seconds: 30
#    alert_sla_seconds: 60
#    max_duration_seconds: 120
