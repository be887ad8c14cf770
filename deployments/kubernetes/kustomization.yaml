# A base: an overlay sets the images and the addresses. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sluice
resources:
  - namespace.yaml
  - agent.yaml
  - sink.yaml
  - service.yaml
labels:
  - pairs:
      app.kubernetes.io/name: sluice
    includeSelectors: true
images:
  - name: sluice
    newTag: 0.0.0
  - name: sluice-agent
    newTag: 0.0.0
configMapGenerator:
  - name: sluice-kafka
    literals:
      - SLUICE_KAFKA_BROKERS=kafka:9092
  - name: sluice-agent
    literals:
      - SLUICE_SOURCE_PODS_TYPE=tail
      - SLUICE_SOURCE_PODS_PATHS=/var/log/pods/*/*/*.log
      - SLUICE_SOURCE_PODS_FORMAT=container
      - SLUICE_SOURCE_PODS_MULTILINE_PRESETS=java,python,go
      - SLUICE_SOURCE_PODS_INTERCEPTORS=secrets
      - SLUICE_SOURCE_PODS_TOPIC=logs
      - SLUICE_INTERCEPTOR_SECRETS_TYPE=mask
      - SLUICE_INTERCEPTOR_SECRETS_KINDS=card,bearer
  - name: sluice-sink
    literals:
      - SLUICE_SINK_LAKE_TYPE=hdfs
      - SLUICE_SINK_LAKE_TOPICS=logs
      - SLUICE_SINK_LAKE_PATH=hdfs://namenode:8020/lake/pods/dt=%Y-%m-%d/hour=%H
      - SLUICE_SINK_LAKE_PARSE=container
      - SLUICE_SINK_LAKE_FORMAT=parquet
      - SLUICE_SINK_LAKE_CODEC=zstd
      - SLUICE_SINK_LAKE_PARQUET_TIMESTAMPS=int96
