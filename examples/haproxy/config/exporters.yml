# What Prometheus scrapes beside HAProxy.
- targets: ['127.0.0.1:9100']
  labels: { job: node }
- targets: ['127.0.0.1:9090']
  labels: { job: prometheus }
