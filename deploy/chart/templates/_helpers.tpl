{{/* At most 40 characters, because CronJob names add a suffix and are limited to 52. */}}
{{- define "zipper.name" -}}
{{- $name := contains "zipper" .Release.Name | ternary .Release.Name (print .Release.Name "-zipper") -}}
{{- if gt (len $name) 40 }}{{ fail "the release name is too long; use at most 33 characters" }}{{ end -}}
{{- $name -}}
{{- end }}

{{- define "zipper.nodesDomain" -}}
{{ include "zipper.name" . }}-nodes.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "zipper.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (print (include "zipper.name" .) "-tls") }}
{{- end }}

{{- define "zipper.tokensSecret" -}}
{{ .Values.tokens.existingSecret | default (print (include "zipper.name" .) "-tokens") }}
{{- end }}

{{- define "zipper.releaseSelector" -}}
app.kubernetes.io/name: zipper
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "zipper.serverSelector" -}}
{{ include "zipper.releaseSelector" . }}
app.kubernetes.io/component: server
{{- end }}

{{- define "zipper.labels" -}}
{{ include "zipper.releaseSelector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Fields common to every pod spec. */}}
{{- define "zipper.pod" -}}
automountServiceAccountToken: false
# A Service named zipper would otherwise set ZIPPER_* variables.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- end }}

{{/* Fields common to every container. */}}
{{- define "zipper.container" -}}
{{- $repository := required "set image.repository to the repository that you pushed the image to" .Values.image.repository -}}
image: {{ print $repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/*
secretVolumes and secretMounts take a dict keyed by directory name under /etc/zipper. Each value is
a list: a Secret's name, then the keys to mount (all if none is given). An entry with an empty
Secret name is skipped. Whole directories are mounted, because a subPath mount is not updated when
the Secret is rotated.
*/}}
{{- define "zipper.secretVolumes" -}}
{{- range $directory, $secret := . }}{{ if first $secret }}
- name: {{ include "zipper.volumeName" $directory }}
  secret:
    secretName: {{ first $secret | quote }}
    defaultMode: 288 # 0440
    {{- with rest $secret }}
    items:
      {{- range . }}
      - {key: {{ . }}, path: {{ . }}}
      {{- end }}
    {{- end }}
{{- end }}{{ end }}
{{- end }}

{{/* A Secret's name may be longer than a volume's, and have periods. */}}
{{- define "zipper.volumeName" -}}
{{ contains "/" . | ternary (print "secret-" (sha256sum . | trunc 16)) . }}
{{- end }}

{{- define "zipper.secretMounts" -}}
{{- range $directory, $secret := . }}{{ if first $secret }}
- {name: {{ include "zipper.volumeName" $directory }}, mountPath: /etc/zipper/{{ $directory }}, readOnly: true}
{{- end }}{{ end }}
{{- end }}

{{/* Takes a volume's values: size and storageClass. */}}
{{- define "zipper.claim" -}}
resources:
  requests: {storage: {{ .size | quote }}}
{{- with .storageClass }}
storageClassName: {{ . | quote }}
{{- end }}
{{- end }}
