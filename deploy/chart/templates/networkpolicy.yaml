{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "zipper.name" . }}
  labels: {{- include "zipper.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "zipper.serverSelector" . | nindent 6 }}
  # A single node opens no connection, so it gets no egress rule.
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 50051}]
      from:
        - podSelector:
            matchLabels: {{- include "zipper.releaseSelector" . | nindent 14 }}
        - podSelector:
            matchLabels: {{ dict (print .Release.Name "-client") "true" | toJson }}
        {{- range .Values.networkPolicy.clients }}
        - {{ toJson . }}
        {{- end }}
    {{- /* A rule with an empty list of peers would allow all sources. */}}
    {{- with .Values.networkPolicy.scrapers }}
    - ports: [{port: 9464}]
      from: {{ toJson . }}
    {{- end }}
  {{- if .Values.cluster.enabled }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: 50051}]
      to:
        - podSelector:
            matchLabels: {{- include "zipper.serverSelector" . | nindent 14 }}
    {{- range .Values.networkPolicy.kafkaEgress }}
    - {{ toJson . }}
    {{- else }}
    - ports:
        {{- range splitList "," .Values.cluster.kafka.brokers }}
        - port: {{ regexFind ":[0-9]+$" (trim .) | trimPrefix ":" | default 9092 }}
        {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
