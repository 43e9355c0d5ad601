# The whole system on one machine. See docs/deploying.md.
name: kinestream

x-lasting: &lasting
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  cap_drop: [ALL]
  logging: {driver: local} # it rotates, and the default does not

x-ours: &ours
  <<: *lasting
  image: kinestream:local
  pull_policy: never # `secrets` builds it
  init: true # process 1 could not be killed by the health check
  read_only: true
  tmpfs: ["/tmp:mode=1777"]

x-patience: &patience
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 3m

x-service: &service
  <<: *ours
  environment: &environment
    KINESTREAM_BROKER: kafka:19092
  volumes: ["data:/data"]
  depends_on: &needs
    kafka: {condition: service_healthy}
    secrets: {condition: service_completed_successfully}
  healthcheck:
    <<: *patience
    test: [CMD, python, /opt/kinestream/bin/health.py]
  stop_grace_period: 30s

services:
  labeler: {<<: *service, command: [run, labeler]}
  encoder: {<<: *service, command: [run, encoder]}
  classifier: {<<: *service, command: [run, classifier]}
  detector: {<<: *service, command: [run, detector]}
  tracker: {<<: *service, command: [run, tracker]}
  associator: {<<: *service, command: [run, associator]}
  matcher: {<<: *service, command: [run, matcher]}

  gateway:
    <<: *service
    command: [run, gateway]
    environment:
      <<: *environment
      KINESTREAM_TOKEN_FILE: /secrets/gateway/token
    volumes: ["data:/data", "gateway-secret:/secrets/gateway:ro"]
    ports: ["127.0.0.1:8080:8080"]

  secrets:
    <<: *ours
    build: {context: ., dockerfile: deploy/Dockerfile}
    entrypoint: [python, /opt/kinestream/bin/make_secrets.py]
    command: [/secrets/gateway/token, /secrets/grafana/password]
    volumes: ["gateway-secret:/secrets/gateway", "grafana-secret:/secrets/grafana"]
    restart: "no"

  demo:
    <<: *ours
    profiles: [demo]
    entrypoint: [python]
    command: [/opt/kinestream/bin/feed.py]
    environment:
      <<: *environment
      OPENBLAS_NUM_THREADS: "1"
    depends_on: *needs

  kafka:
    <<: *lasting
    image: apache/kafka:4.4.0
    environment:
      CLUSTER_ID: S2luZXN0cmVhbUxvY2FsMQ
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false" # the services make theirs, with the settings that they need
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
    volumes: ["kafka:/var/lib/kafka/data"]
    ports: ["127.0.0.1:9092:9092"]
    healthcheck:
      <<: *patience
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/19092"]
    stop_grace_period: 1m

  prometheus:
    <<: *lasting
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    read_only: true
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *lasting
    image: grafana/grafana:12.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana/password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/kinestream.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./deploy/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - grafana-secret:/secrets/grafana:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  data:
  gateway-secret:
  grafana-secret:
  grafana:
  kafka:
  prometheus:
