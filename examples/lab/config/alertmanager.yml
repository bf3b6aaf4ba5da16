# Alertmanager, on 127.0.0.1:9093. Its receiver is the lab's pager, which writes each notice to pages.jsonl.
route:
  receiver: on-call
  group_by: [alertname, proxy, server]
  group_wait: 1s
  group_interval: 2s

receivers:
  - name: on-call
    webhook_configs:
      - url: http://127.0.0.1:9095/
