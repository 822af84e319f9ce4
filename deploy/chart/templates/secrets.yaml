{{- /* An upgrade reuses the certificates and tokens that already exist. */}}
{{- $name := include "zipper.name" . }}
{{- $namespace := .Release.Namespace }}
{{- $secrets := dict }}

{{- if not .Values.tls.existingSecret }}
{{- $server := (lookup "v1" "Secret" $namespace (print $name "-tls")).data }}
{{- $client := (lookup "v1" "Secret" $namespace (print $name "-client-tls")).data }}
{{- if not (and $server $client) }}
{{- $service := print $name "." $namespace }}
{{- $hosts := list "localhost" $name $service (print $service ".svc") (print $service ".svc.cluster.local")
      (print "*." (include "zipper.nodesDomain" .)) }}
{{- $ca := genCA (print $name " CA") 3650 }}
{{- $pair := genSignedCert $name (list "127.0.0.1") $hosts 3650 $ca }}
{{- $server = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- $pair = genSignedCert (print $name "-client") nil nil 3650 $ca }}
{{- $client = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
{{- $_ := set $secrets "tls" $server }}
{{- $_ := set $secrets "client-tls" $client }}
{{- end }}

{{- if not .Values.tokens.existingSecret }}
{{- $existing := (lookup "v1" "Secret" $namespace (print $name "-tokens")).data | default dict }}
{{- $grants := dict "admin" (list "admin") "write" (list "write") "read" (list "read") }}
{{- if .Values.backup.enabled }}{{ $_ := set $grants "backup" (list "admin") }}{{ end }}
{{- range $kind, $role := dict "sync" "admin" "consume" "admin" "publish" "read" }}
{{- range $key, $settings := get $.Values $kind }}
{{- $job := print $kind "-" $key }}
{{- $tables := $settings.tables | default (list $settings.table | compact) }}
{{- /* A failure of the config file itself is reported under the file's name. */}}
{{- if and $tables $settings.config }}{{ $tables = append $tables (print $job ".toml") }}{{ end }}
{{- $_ := set $grants $job (list ($settings.role | default $role) (join "," $tables) | compact) }}
{{- end }}
{{- end }}
{{- $data := dict }}
{{- $file := "" }}
{{- range $tokenName, $grant := $grants }}
{{- $token := get $existing $tokenName | b64dec | default (randAlphaNum 40) }}
{{- $_ := set $data $tokenName (b64enc $token) }}
{{- $file = print $file (concat (list $tokenName (first $grant) $token) (rest $grant) | join " ") "\n" }}
{{- end }}
{{- $_ := set $secrets "tokens" (set $data "tokens" (b64enc $file)) }}
{{- end }}

{{- range $suffix, $data := $secrets }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-{{ $suffix }}
  labels: {{- include "zipper.labels" $ | nindent 4 }}
data: {{- toYaml $data | nindent 2 }}
{{- end }}
