apiVersion: v1
kind: Service
metadata:
  name: {{ include "zipper.name" . }}
  labels: {{- include "zipper.labels" . | nindent 4 }}
spec:
  selector: {{- include "zipper.serverSelector" . | nindent 4 }}
  ports:
    - {name: api, port: 50051, targetPort: grpc}
---
# Gives each pod a DNS name, even when not ready, for write forwarding and Prometheus scrapes.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "zipper.name" . }}-nodes
  labels:
    {{- include "zipper.labels" . | nindent 4 }}
    app.kubernetes.io/component: server
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "zipper.serverSelector" . | nindent 4 }}
  ports:
    - {name: api, port: 50051, targetPort: grpc}
    - {name: metrics, port: 9464, targetPort: metrics}
