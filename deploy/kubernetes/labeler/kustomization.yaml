resources: [../base/stage]
nameSuffix: -labeler
labels: [{pairs: {app.kubernetes.io/component: labeler}, includeSelectors: true}]
patches:
  - target: {kind: Deployment}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/resources
        value: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 512Mi}}
  - target: {kind: ScaledObject}
    patch: |
      - {op: add, path: /spec/triggers/0/metadata/consumerGroup, value: labeler}
      - {op: add, path: /spec/triggers/0/metadata/topic, value: trajectories}
      - {op: add, path: /spec/triggers/0/metadata/lagThreshold, value: "150000"}
