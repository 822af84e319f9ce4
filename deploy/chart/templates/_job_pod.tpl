{{/* The pod template of a job. Takes root, job, settings and clientSecret; see jobs.yaml. */}}
{{- define "zipper.jobPod" -}}
{{- $settings := .settings -}}
{{- $secrets := dict
      "ca" (list (include "zipper.tlsSecret" .root) "ca.crt")
      "client" (list .clientSecret "tls.crt" "tls.key")
      "token" (list (include "zipper.tokensSecret" .root) .job) -}}
{{- with $settings.secret }}{{ $_ := set $secrets $settings.database (list .) }}{{ end -}}
{{- range $settings.secrets }}{{ $_ := set $secrets (print "secrets/" .) (list .) }}{{ end -}}
metadata:
  labels:
    {{- include "zipper.releaseSelector" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .job }}
  {{- with $settings.config }}
  # Restarts a Deployment when its file changes.
  annotations: {checksum/config: {{ sha256sum . | quote }}}
  {{- end }}
spec:
  {{- include "zipper.pod" .root | nindent 2 }}
  restartPolicy: {{ hasKey $settings "schedule" | ternary "Never" "Always" }}
  containers:
    - name: zipper
      {{- include "zipper.container" .root | nindent 6 }}
      command: [zipper]
      args: {{ toStrings $settings.args | toJson }}
      env:
        - {name: ZIPPER_SERVER, value: "{{ $settings.host }}:50051"}
        - {name: ZIPPER_TOKEN_FILE, value: /etc/zipper/token/{{ .job }}}
        - {name: ZIPPER_TLS_CA, value: /etc/zipper/ca/ca.crt}
        {{- if .clientSecret }}
        - {name: ZIPPER_TLS_CERT, value: /etc/zipper/client/tls.crt}
        - {name: ZIPPER_TLS_KEY, value: /etc/zipper/client/tls.key}
        {{- end }}
        {{- with $settings.secret }}
        - name: ZIPPER_{{ upper $settings.database }}_PASSWORD
          valueFrom:
            secretKeyRef: {name: {{ . | quote }}, key: password}
        {{- end }}
      resources: {{ $settings.resources | default .root.Values.jobs.resources | toJson }}
      volumeMounts:
        {{- include "zipper.secretMounts" $secrets | indent 8 }}
        {{- if $settings.config }}
        - {name: config, mountPath: /etc/zipper/config, readOnly: true}
        {{- end }}
  volumes:
    {{- include "zipper.secretVolumes" $secrets | indent 4 }}
    {{- if $settings.config }}
    - name: config
      configMap: {name: {{ include "zipper.name" .root }}-{{ .job }}}
    {{- end }}
{{- end }}
