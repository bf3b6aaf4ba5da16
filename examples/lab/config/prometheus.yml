# Prometheus, on 127.0.0.1:9090. The intervals are far shorter than is usual, so that an experiment takes seconds.
global:
  scrape_interval: 1s
  evaluation_interval: 1s

rule_files: [rules.yml]

scrape_configs:
  - job_name: haproxy
    static_configs:
      - targets: ['127.0.0.1:8404']
  - job_name: exporters
    file_sd_configs:
      - files: ['exporters*.yml']

alerting:
  alertmanagers:
    - static_configs:
        - targets: ['127.0.0.1:9093']
