# Set the image, the broker and the prefix here. See docs/deploying.md.
namespace: kinestream

images:
  - {name: kinestream, newName: registry.example.org/kinestream, newTag: v1}

configMapGenerator:
  - name: kinestream
    literals: # any flag, as its variable
      - KINESTREAM_BROKER=kafka.example.org:9092
      - KINESTREAM_PREFIX=kinestream
      # The gateway believes X-Forwarded-For from these networks, so that each client of an Ingress has its own rate
      # limit. They are all the private ranges, where pods usually are. Narrow them to your Ingress controller's.
      - KINESTREAM_TRUSTED_PROXIES=10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,100.64.0.0/10,fc00::/7

resources: [labeler, encoder, classifier, detector, tracker, associator, matcher, gateway]

# KEDA asks the same broker, about the same groups and topics.
replacements:
  - source: {kind: ConfigMap, fieldPath: data.KINESTREAM_BROKER}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.0.metadata.bootstrapServers]
  - source: {kind: ConfigMap, fieldPath: data.KINESTREAM_PREFIX}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.0.metadata.consumerGroup, spec.triggers.0.metadata.topic]
        options: {delimiter: ., index: -1} # goes in front
