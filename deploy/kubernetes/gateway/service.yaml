apiVersion: v1
kind: Service
metadata:
  name: kinestream
spec:
  selector:
    app.kubernetes.io/name: kinestream
  ports:
    - {name: http, port: 8080, targetPort: http}
