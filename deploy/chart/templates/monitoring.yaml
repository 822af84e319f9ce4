{{- define "zipper.monitoringMetadata" -}}
name: {{ include "zipper.name" . }}
labels:
  {{- include "zipper.labels" . | nindent 2 }}
  {{- range $key, $value := .Values.monitoring.labels }}
  {{ $key }}: {{ $value | quote }}
  {{- end }}
{{- end }}

{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "zipper.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "zipper.serverSelector" . | nindent 6 }}
  endpoints:
    - {port: metrics, path: /metrics, interval: 30s}
{{- end }}

{{- if .Values.monitoring.alerts }}
{{- $disabled := .Values.monitoring.disabledAlerts }}
{{- if not .Values.backup.enabled }}{{ $disabled = append $disabled "ZipperBackupMissing" }}{{ end }}
{{- /* Each release alerts on its own pods only. */}}
{{- $releaseMatcher := printf `{namespace="%s",job="%s-nodes"` .Release.Namespace (include "zipper.name" .) }}
{{- $rules := list }}
{{- range (.Files.Get "monitoring/alerts.yaml" | fromYaml).groups }}{{ range .rules }}
{{- if not (has .alert $disabled) }}
{{- $rules = append $rules (set . "expr" (replace `{job=~".+"` $releaseMatcher .expr)) }}
{{- end }}
{{- end }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "zipper.monitoringMetadata" . | nindent 2 }}
spec:
  groups:
    - name: zipper
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "zipper.monitoringMetadata" . | nindent 2 }}
    grafana_dashboard: "1"
data:
  zipper.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
