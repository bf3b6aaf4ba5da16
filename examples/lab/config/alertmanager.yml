# Alertmanager, on 127.0.0.1:9093. The receiver sends nothing anywhere, so a PASS here says "delivery not checked".
route:
  receiver: on-call
  group_by: [alertname, proxy, server]
  group_wait: 1s
  group_interval: 2s

receivers:
  - name: on-call
