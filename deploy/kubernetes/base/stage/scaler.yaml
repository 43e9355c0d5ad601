# Each stage's folder adds its group and topic, without the prefix, and the lag that is one replica's share.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: kinestream
spec:
  scaleTargetRef: {name: kinestream}
  minReplicaCount: 1 # a silent stream is settled by a running replica, and leaves no lag to wake one
  maxReplicaCount: 8 # the partitions
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: from-the-config-map
        offsetResetPolicy: earliest
