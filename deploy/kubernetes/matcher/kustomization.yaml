resources: [../base/stage]
nameSuffix: -matcher
labels: [{pairs: {app.kubernetes.io/component: matcher}, includeSelectors: true}]
patches:
  - target: {kind: Deployment}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/resources
        value: {requests: {cpu: 500m, memory: 704Mi}, limits: {memory: 2Gi}}
  - target: {kind: ScaledObject}
    patch: |
      - {op: add, path: /spec/triggers/0/metadata/consumerGroup, value: matcher}
      - {op: add, path: /spec/triggers/0/metadata/topic, value: frames}
      - {op: add, path: /spec/triggers/0/metadata/lagThreshold, value: "300"}
