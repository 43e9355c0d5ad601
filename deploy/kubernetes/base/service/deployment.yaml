# What the eight services share. Each one's folder adds its name, its label and its resources.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kinestream
spec: # no `replicas`: applying this again would undo KEDA's
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: kinestream
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # a Service named kinestream would set KINESTREAM_PORT
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: service
          image: kinestream
          args: [run, $(SERVICE)]
          envFrom:
            - configMapRef: {name: kinestream}
          env:
            - name: SERVICE
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/component']"}
            - name: KINESTREAM_PASSWORD
              valueFrom:
                secretKeyRef: {name: kinestream, key: password, optional: true}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe: # on a new kind of processor the kernels are compiled again
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: data, mountPath: /data}
      volumes: # all state is in Kafka
        - {name: tmp, emptyDir: {}}
        - {name: data, emptyDir: {}}
