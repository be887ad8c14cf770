# The whole path on one machine: writer -> agent -> Kafka -> sink -> HDFS.
# It has one broker, one DataNode and no authentication, so it is for trying
# sluice, and its ports are on loopback only. See docs/deployment.md.
#
#   docker compose up -d --scale sink=3
#   docker compose exec namenode hdfs dfs -ls -R /logs
#   docker compose --profile monitoring up -d --scale sink=3
#   docker compose --profile metastore up -d
name: sluice

x-sluice: &sluice
  build: &build
    context: .
    dockerfile: deployments/Dockerfile
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 45s # longer than SLUICE_SHUTDOWN_TIMEOUT

x-hadoop: &hadoop
  image: apache/hadoop:3.4.2
  platform: linux/amd64
  restart: unless-stopped
  ulimits:
    nofile: 65536 # the image's Java 8 runs out of memory where the engine allows a billion

# The image's entry point turns these into core-site.xml and hdfs-site.xml.
x-hadoop-settings: &hadoop-settings
  CORE-SITE.XML_fs.defaultFS: hdfs://namenode:8020
  HDFS-SITE.XML_dfs.namenode.name.dir: /data/name
  HDFS-SITE.XML_dfs.datanode.data.dir: /data/blocks
  HDFS-SITE.XML_dfs.replication: "1"
  HDFS-SITE.XML_dfs.namenode.safemode.extension: "0"
  HADOOP_CONF_DIR: /opt/hadoop/etc/hadoop # where it puts them
  HADOOP_HEAPSIZE_MAX: 512m

x-patience: &patience
  interval: 10s
  timeout: 20s
  start_period: 2m
  retries: 3

services:
  kafka:
    image: apache/kafka:4.1.2
    hostname: kafka
    restart: unless-stopped
    environment:
      CLUSTER_ID: c2x1aWNlLWNvbXBvc2UtMQ
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_HEAP_OPTS: -Xmx512m
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *patience
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]

  namenode:
    <<: *hadoop
    hostname: namenode
    command: [hdfs, namenode]
    environment:
      <<: *hadoop-settings
      # Formatted only while it does not exist, so it lies below the mount point.
      ENSURE_NAMENODE_DIR: /data/name
    ports: ["127.0.0.1:9870:9870"]
    volumes: ["namenode:/data"]
    healthcheck:
      <<: *patience
      # Passes in safe mode too: after a restart, only the DataNode can end it.
      test: [CMD, hdfs, dfsadmin, -safemode, get]

  datanode:
    <<: *hadoop
    hostname: datanode
    command: [hdfs, datanode]
    environment: *hadoop-settings
    volumes: ["datanode:/data"]
    depends_on:
      namenode: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD-SHELL, "hdfs dfsadmin -report -live | grep 'Hostname: datanode'"]

  # Stands for an application: about 100 numbered lines a second, rotated by renaming.
  writer:
    image: busybox:1.37.0
    init: true
    restart: unless-stopped
    network_mode: none
    working_dir: /var/log/app
    command:
      - sh
      - -c
      - |
        run=$$(date +%s) n=0
        while sleep 1; do
          now=$$(date -u +%Y-%m-%dT%H:%M:%SZ)
          for _ in $$(seq 100); do
            n=$$((n + 1))
            echo "$$now INFO run=$$run request=$$n status=200"
          done >> app.log
          if [ $$((n % 100000)) = 0 ]; then mv app.log app.log.1; fi
        done
    volumes: ["logs:/var/log/app"]
    healthcheck:
      <<: *patience
      test: [CMD, test, -s, app.log]

  agent:
    <<: *sluice
    build:
      <<: *build
      target: agent # sluice-agent, which has sources only
    environment:
      SLUICE_AGENT_ID: compose-agent
      SLUICE_KAFKA_BROKERS: kafka:19092
      SLUICE_SOURCE_APP_TYPE: tail
      SLUICE_SOURCE_APP_PATHS: /var/log/app/app.log*
      SLUICE_SOURCE_APP_TOPIC: logs
      SLUICE_SOURCE_APP_INTERCEPTORS: time,level
      SLUICE_INTERCEPTOR_TIME_TYPE: timestamp # a line is stored under the hour that it names
      SLUICE_INTERCEPTOR_TIME_PATTERN: '^\S+'
      SLUICE_INTERCEPTOR_LEVEL_TYPE: regex_extractor
      SLUICE_INTERCEPTOR_LEVEL_PATTERN: ' (?<level>[A-Z]+) '
      SLUICE_SOURCE_APP_SPREAD: "true" # or this one log would keep to one partition, and so to one worker
    ports: ["127.0.0.1:9480:9480"]
    volumes: ["logs:/var/log/app:ro"]
    depends_on:
      kafka: {condition: service_healthy}
      writer: {condition: service_healthy}

  sink:
    <<: *sluice
    environment:
      SLUICE_AGENT_ID: compose-sink # only sources need an id of their own
      SLUICE_KAFKA_BROKERS: kafka:19092
      SLUICE_SINK_LAKE_TYPE: hdfs
      SLUICE_SINK_LAKE_TOPICS: logs
      SLUICE_SINK_LAKE_PATH: hdfs://namenode:8020/logs/%Y/%m/%d/%H
      SLUICE_SINK_LAKE_USER: hadoop
      SLUICE_SINK_LAKE_ROLL_INTERVAL: 10s # to see files soon; keep the default in production
    ports: ["127.0.0.1::9480"] # a free port for each worker: docker compose ps
    volumes: [/tmp] # scratch files, a volume for each worker
    depends_on:
      kafka: {condition: service_healthy}
      datanode: {condition: service_healthy}

  # A Hive metastore on Derby, for a sink's TABLE, with CATALOG=thrift://metastore:9083.
  metastore:
    image: apache/hive:4.0.0 # 4.0.1 lacks a call that Spark 3.5 makes, and 3.1.3 fails to start again on its own data
    profiles: [metastore]
    hostname: metastore
    restart: unless-stopped
    environment:
      SERVICE_NAME: metastore
      # The entry point gives these to the tool that makes or upgrades the database, and to the server.
      SERVICE_OPTS: -Djavax.jdo.option.ConnectionURL=jdbc:derby:/opt/hive/data/warehouse/_derby;create=true
    ports: ["127.0.0.1:9083:9083"]
    volumes: ["metastore:/opt/hive/data/warehouse"] # the image has this folder, and its user owns it
    depends_on:
      namenode: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/9083"]

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deployments/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:12.1.1
    profiles: [monitoring]
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/sluice.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deployments/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deployments/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

networks:
  default:
    name: sluice # it ends up in host names, where Hadoop refuses the default's underscore

volumes:
  kafka:
  namenode:
  datanode:
  logs:
  metastore:
  prometheus:
  grafana:
