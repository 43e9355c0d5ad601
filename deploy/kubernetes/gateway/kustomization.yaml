resources: [../base/service, service.yaml]
nameSuffix: -gateway
labels: [{pairs: {app.kubernetes.io/component: gateway}, includeSelectors: true}]
patches:
  - target: {kind: Deployment}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/resources
        value: {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 2Gi}}
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: KINESTREAM_TOKEN, valueFrom: {secretKeyRef: {name: kinestream, key: token}}}
