# Prometheus cannot load this, for its misspelt key. The target monitoring-reload-fails puts it in place of prometheus.yml.
scrape_configz: []
