apiVersion: 1
providers:
  - name: Kinestream
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
