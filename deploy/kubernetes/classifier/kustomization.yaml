resources: [../base/stage]
nameSuffix: -classifier
labels: [{pairs: {app.kubernetes.io/component: classifier}, includeSelectors: true}]
patches:
  - target: {kind: Deployment}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/resources
        value: {requests: {cpu: 250m, memory: 400Mi}, limits: {memory: 1Gi}}
  - target: {kind: ScaledObject}
    patch: |
      - {op: add, path: /spec/triggers/0/metadata/consumerGroup, value: classifier}
      - {op: add, path: /spec/triggers/0/metadata/topic, value: spikes}
      - {op: add, path: /spec/triggers/0/metadata/lagThreshold, value: "40000"}
