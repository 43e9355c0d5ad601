resources: [../base/stage]
nameSuffix: -detector
labels: [{pairs: {app.kubernetes.io/component: detector}, includeSelectors: true}]
patches:
  - target: {kind: Deployment}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/resources
        value: {requests: {cpu: 500m, memory: 448Mi}, limits: {memory: 1Gi}}
  - target: {kind: ScaledObject}
    patch: |
      - {op: add, path: /spec/triggers/0/metadata/consumerGroup, value: detector}
      - {op: add, path: /spec/triggers/0/metadata/topic, value: frames}
      - {op: add, path: /spec/triggers/0/metadata/lagThreshold, value: "300"}
