{{- /* The client-side jobs. One with a schedule is a CronJob, and any other is a Deployment. */}}
{{- $name := include "zipper.name" . }}
{{- $jobs := dict }}
{{- if .Values.backup.enabled }}
{{- /* Always back up node 0, so that all backups are on one volume. */}}
{{- $_ := set $jobs "backup" (dict
      "schedule" .Values.backup.schedule
      "host" (print $name "-0." (include "zipper.nodesDomain" .))
      "args" (list "backup")) }}
{{- end }}
{{- range $kind := list "sync" "consume" "publish" }}
{{- range $key, $settings := get $.Values $kind }}
{{- $job := print $kind "-" $key }}
{{- /* zipper rejects these too, but only after they are in a ConfigMap or a pod's spec. */}}
{{- $text := append (toStrings ($settings.args | default list)) ($settings.config | default "") | join "\n" }}
{{- if regexMatch `(?im)://[^\s"':@]*:[^\s"']*@|[?&](ssl)?password=|^\s*(kafka-)?password\s*=` $text }}
{{- fail (printf "%s.%s contains a password; put it in a Secret" $kind $key) }}
{{- end }}
{{- $args := list $kind $settings.table }}
{{- if $settings.config }}{{ $args = list $kind (print "--config=/etc/zipper/config/" $job ".toml") }}{{ end }}
{{- if eq $kind "publish" }}{{ $args = append $args "--follow" }}{{ end }}
{{- $_ := set $jobs $job (merge (dict
      "host" (print $name "." $.Release.Namespace ".svc")
      "database" (eq $kind "publish" | ternary "target" "source")
      "args" (concat $args ($settings.args | default list))) (omit $settings "args")) }}
{{- end }}
{{- end }}

{{- $clientSecret := "" }}
{{- if and .Values.tls.mutual .Values.tls.existingSecret $jobs }}
{{- $clientSecret = required "set tls.clientSecret: the jobs need a certificate" .Values.tls.clientSecret }}
{{- else if .Values.tls.mutual }}
{{- $clientSecret = print $name "-client-tls" }}
{{- end }}

{{- range $job, $settings := $jobs }}
{{- $pod := dict "root" $ "job" $job "settings" $settings "clientSecret" $clientSecret }}
{{- with $settings.config }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-{{ $job }}
  labels: {{- include "zipper.labels" $ | nindent 4 }}
data:
  {{ $job }}.toml: {{ toJson . }}
{{- end }}
---
{{- if hasKey $settings "schedule" }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $name }}-{{ $job }}
  labels: {{- include "zipper.labels" $ | nindent 4 }}
spec:
  schedule: {{ $settings.schedule | quote }}
  timeZone: {{ $settings.timeZone | default $.Values.jobs.timeZone | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      activeDeadlineSeconds: {{ int $.Values.jobs.activeDeadlineSeconds }}
      {{- if $settings.config }}
      # A retry repeats the tables that succeeded.
      backoffLimit: 1
      {{- end }}
      template: {{- include "zipper.jobPod" $pod | nindent 8 }}
{{- else }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-{{ $job }}
  labels: {{- include "zipper.labels" $ | nindent 4 }}
spec:
  replicas: 1
  # The process has no readiness to wait for, and resumes from its stored position.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "zipper.releaseSelector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $job }}
  template: {{- include "zipper.jobPod" $pod | nindent 4 }}
{{- end }}
{{- end }}
