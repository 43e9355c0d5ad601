global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: kinestream
    # Compose gives a service's name the address of each replica.
    dns_sd_configs:
      - names: [labeler, encoder, classifier, detector, tracker, associator, matcher, gateway]
        type: A
        port: 8080
        refresh_interval: 10s
