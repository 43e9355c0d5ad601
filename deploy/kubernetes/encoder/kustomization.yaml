resources: [../base/stage]
nameSuffix: -encoder
labels: [{pairs: {app.kubernetes.io/component: encoder}, includeSelectors: true}]
patches:
  - target: {kind: Deployment}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/resources
        value: {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 1Gi}}
  - target: {kind: ScaledObject}
    patch: |
      - {op: add, path: /spec/triggers/0/metadata/consumerGroup, value: encoder}
      - {op: add, path: /spec/triggers/0/metadata/topic, value: trajectories}
      - {op: add, path: /spec/triggers/0/metadata/lagThreshold, value: "75000"}
