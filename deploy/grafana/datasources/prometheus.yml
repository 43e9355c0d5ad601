apiVersion: 1
datasources:
  - name: Prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true # the dashboard names none, so that it can be imported anywhere
    jsonData: {timeInterval: 10s} # the scrape interval, from which $__rate_interval follows
