# For `promtool test rules`. Each case has one alert quiet, and then firing.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a service is down when no replica is ready, or none is left
    interval: 1m
    input_series:
      - {series: 'kinestream_ready{service="labeler", instance="a"}', values: 1x4 0x10}
      - {series: 'kinestream_ready{service="labeler", instance="b"}', values: 1x14}
      - {series: 'kinestream_ready{service="encoder"}', values: 1x4 0x10}
      - {series: 'kinestream_ready{service="classifier"}', values: 1x4 stale}
      - {series: 'kinestream_ready{service="detector"}', values: 1x8 0 0 1x4}
      - {series: 'kinestream_ready{service="tracker"}', values: 1x14}
      - {series: 'kinestream_ready{service="associator"}', values: 1x14}
      - {series: 'kinestream_ready{service="matcher"}', values: 1x14}
      - {series: 'kinestream_ready{service="gateway"}', values: 1x14}
    promql_expr_test:
      - {eval_time: 4m, expr: &down 'count by (service) (ALERTS{alertname="KinestreamServiceDown", alertstate="firing"})'}
      - {eval_time: 10m, expr: *down, exp_samples: [{labels: '{service="encoder"}', value: 1}, {labels: '{service="classifier"}', value: 1}]}

  - name: one replica's stall shows until a while after its restart
    interval: 1m
    input_series:
      - {series: 'kinestream_healthy{service="matcher", instance="a"}', values: 1x4 0 1x10}
      - {series: 'kinestream_healthy{service="matcher", instance="b"}', values: 1x16}
    promql_expr_test:
      - {eval_time: 4m, expr: &stalled 'count by (service) (ALERTS{alertname="KinestreamStalled", alertstate="firing"})'}
      - {eval_time: 8m, expr: *stalled, exp_samples: [{labels: '{service="matcher"}', value: 1}]}
      - {eval_time: 12m, expr: *stalled}

  - name: lag counts if it is large and keeps growing
    interval: 1m
    input_series:
      - {series: 'kinestream_lag_records{service="matcher", instance="a"}', values: 0+150x12}
      - {series: 'kinestream_lag_records{service="matcher", instance="b"}', values: 0+150x12}
      - {series: 'kinestream_lag_records{service="encoder"}', values: 90000-5000x12}
      - {series: 'kinestream_lag_records{service="labeler"}', values: 0+10x12}
    promql_expr_test:
      - {eval_time: 7m, expr: &lag 'count by (service) (ALERTS{alertname="KinestreamLagGrowing", alertstate="firing"})'}
      - {eval_time: 10m, expr: *lag, exp_samples: [{labels: '{service="matcher"}', value: 1}]}

  - name: new dead letters count, from a new replica too, but not old ones after a missed scrape
    interval: 1m
    input_series:
      - {series: 'kinestream_dead_letters_total{service="labeler"}', values: 0x19 1x20}
      - {series: 'kinestream_dead_letters_total{service="encoder"}', values: _x20 1x20}
      - {series: 'kinestream_dead_letters_total{service="tracker"}', values: 7x11 stale 7x28}
    promql_expr_test:
      - {eval_time: 19m, expr: &letters 'count by (service) (ALERTS{alertname="KinestreamDeadLetters", alertstate="firing"})'}
      - {eval_time: 22m, expr: *letters, exp_samples: [{labels: '{service="labeler"}', value: 1}, {labels: '{service="encoder"}', value: 1}]}
      - {eval_time: 35m, expr: *letters}

  - name: points alone are input, and so are frames alone
    interval: 1m
    input_series:
      - {series: 'kinestream_records_in_total{service="labeler"}', values: 0+10x20 200x40}
      - {series: 'kinestream_records_in_total{service="tracker"}', values: 0x20 10+10x19 200x20}
    promql_expr_test:
      - {eval_time: 19m, expr: &input 'count(ALERTS{alertname="KinestreamNoInput", alertstate="firing"})'}
      - {eval_time: 39m, expr: *input}
      - {eval_time: 58m, expr: *input, exp_samples: [{labels: "{}", value: 1}]}

  - name: one fact makes a library
    interval: 1m
    input_series:
      - {series: 'kinestream_library_entries{service="gateway", kind="gesture"}', values: 0x25}
      - {series: 'kinestream_library_entries{service="gateway", kind="fact"}', values: 0x19 1x5}
    promql_expr_test:
      - {eval_time: 10m, expr: &empty 'count(ALERTS{alertname="KinestreamEmptyLibrary", alertstate="firing"})'}
      - {eval_time: 16m, expr: *empty, exp_samples: [{labels: "{}", value: 1}]}
      - {eval_time: 21m, expr: *empty}

  - name: a replica may take a while to relearn
    interval: 1m
    input_series:
      - {series: 'kinestream_library_info{service="matcher", instance="a", version="new"}', values: 1x15}
      - {series: 'kinestream_library_info{service="matcher", instance="b", version="old"}', values: 1x7 stale}
      - {series: 'kinestream_library_info{service="matcher", instance="b", version="new"}', values: _x8 1x7}
    promql_expr_test:
      - {eval_time: 3m, expr: &differ 'count(ALERTS{alertname="KinestreamLibrariesDiffer", alertstate="firing"})'}
      - {eval_time: 6m, expr: *differ, exp_samples: [{labels: "{}", value: 1}]}
      - {eval_time: 9m, expr: *differ}
