# For a Prometheus that scrapes one system. docs/monitoring.md has the metrics.
groups:
  - name: kinestream
    rules:
      - alert: KinestreamServiceDown
        # A replica that is gone leaves no series. Take out the services that you do not run.
        expr: |
          max by (service) (kinestream_ready) == 0
          or absent(kinestream_ready{service="labeler"})
          or absent(kinestream_ready{service="encoder"})
          or absent(kinestream_ready{service="classifier"})
          or absent(kinestream_ready{service="detector"})
          or absent(kinestream_ready{service="tracker"})
          or absent(kinestream_ready{service="associator"})
          or absent(kinestream_ready{service="matcher"})
          or absent(kinestream_ready{service="gateway"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of the {{ $labels.service }} is ready
          description: Read the last lines of its log. If every service is down, look at Kafka.

      - alert: KinestreamStalled
        # The window keeps it in sight after the restart that a stall brings.
        expr: min by (service) (min_over_time(kinestream_healthy[5m])) == 0
        labels: {severity: critical}
        annotations:
          summary: A replica of the {{ $labels.service }} has stalled
          description: Check that it reaches Kafka and has a core. Restart it if nothing else has.

      - alert: KinestreamLagGrowing
        expr: |
          sum by (service) (kinestream_lag_records) > 1000
          and sum by (service) (kinestream_lag_records) > sum by (service) (kinestream_lag_records offset 2m)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.service }} is falling behind
          description: Add replicas, up to one for each partition. For video, lower the frame rate or set --max-lag.

      - alert: KinestreamDeadLetters
        # increase() misses the letters that a new replica wrote before it was first scraped.
        expr: |
          sum by (service) (
            increase(kinestream_dead_letters_total[10m]) > 0
            or (kinestream_dead_letters_total > 0 unless last_over_time(kinestream_dead_letters_total[1h] offset 10m))
          )
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.service }} has written dead letters
          description: Each gives its stream and a reason. Read them with `kinestream tail dead-letters --from-start`.

      - alert: KinestreamNoInput
        # These two read every point and every frame.
        expr: sum(rate(kinestream_records_in_total{service=~"labeler|tracker"}[5m])) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No points or frames are arriving
          description: Check the sensors, and that they write to this system's broker and prefix.

      - alert: KinestreamEmptyLibrary
        expr: max(kinestream_library_entries) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The library has no example and no fact
          description: Teach it or import a library. If you did, check which broker and prefix the command named.

      - alert: KinestreamLibrariesDiffer
        expr: count(count by (version) (kinestream_library_info)) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Replicas serve different libraries
          description: >-
            The dashboard's Library version panel shows which. One may still be fitting. If not, check its broker and
            prefix, and restart it.
