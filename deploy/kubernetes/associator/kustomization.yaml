resources: [../base/stage]
nameSuffix: -associator
labels: [{pairs: {app.kubernetes.io/component: associator}, includeSelectors: true}]
patches:
  - target: {kind: Deployment}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/resources
        value: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 512Mi}}
  - target: {kind: ScaledObject}
    patch: |
      - {op: add, path: /spec/triggers/0/metadata/consumerGroup, value: associator}
      - {op: add, path: /spec/triggers/0/metadata/topic, value: recognitions}
      - {op: add, path: /spec/triggers/0/metadata/lagThreshold, value: "2000"}
