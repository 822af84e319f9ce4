{{- $name := include "zipper.name" . }}
{{- $cluster := .Values.cluster.enabled }}
{{- $kafka := .Values.cluster.kafka }}
{{- $secrets := dict
      "tls" (list (include "zipper.tlsSecret" .))
      "tokens" (list (include "zipper.tokensSecret" .) "tokens") }}
{{- if $cluster }}
{{- $_ := set $secrets "kafka-ca" (list $kafka.caSecret "ca.crt") }}
{{- $_ := set $secrets "kafka-client" (list $kafka.clientSecret "tls.crt" "tls.key") }}
{{- $_ := set $secrets "kafka-password" (list $kafka.passwordSecret "password") }}
{{- if ne (empty $kafka.user) (empty $kafka.passwordSecret) }}
{{- fail "cluster.kafka.user and cluster.kafka.passwordSecret must be set together" }}
{{- end }}
{{- end }}
{{- $restores := or .Values.backup.restoreIfEmpty .Values.backup.restoreTables }}
{{- if and $restores (or $cluster (not .Values.backup.enabled)) }}
{{- fail "backup.restoreIfEmpty and backup.restoreTables require backup.enabled and a single node; a cluster node replicates from Kafka" }}
{{- end }}
{{- /* Subdirectories of the mount points, because a volume's root contains lost+found. */}}
{{- $dataDir := "/var/lib/zipper/data" }}
{{- $archiveDir := "/var/archive/zipper/archive" }}
{{- $backupDir := "/var/backups/zipper/backups" -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "zipper.labels" . | nindent 4 }}
spec:
  replicas: {{ $cluster | ternary .Values.cluster.replicas 1 }}
  serviceName: {{ $name }}-nodes
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "zipper.serverSelector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "zipper.serverSelector" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "zipper.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: 60
      priorityClassName: {{ .Values.priorityClassName | quote }}
      {{- if .Values.affinity }}
      affinity: {{ toJson .Values.affinity }}
      {{- else if $cluster }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "zipper.serverSelector" . | nindent 20 }}
      {{- end }}
      {{- if $restores }}
      initContainers:
        - name: restore
          {{- include "zipper.container" . | nindent 10 }}
          command:
            - sh
            - -c
            - |
              set -- --backup-dir={{ $backupDir }} --data-dir={{ $dataDir }}
              {{- if .Values.archive.enabled }} --archive-dir={{ $archiveDir }}{{ end }}
              {{- if .Values.backup.restoreIfEmpty }}
              [ -e {{ $dataDir }}/tables ] && [ ! -e {{ $dataDir }}/restoring ] || exec zipperd restore "$@"
              {{- end }}
              {{- /* zipperd rejects an intact table, which must not keep the server from starting. */}}
              {{- range .Values.backup.restoreTables }}
              [ ! -e {{ $dataDir }}/tables/{{ . }} ] || zipperd restore "$@" --table={{ . }} || true
              {{- end }}
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: data, mountPath: {{ dir $dataDir }}}
            - {name: backup, mountPath: {{ dir $backupDir }}}
            {{- if .Values.archive.enabled }}
            - {name: archive, mountPath: {{ dir $archiveDir }}}
            {{- end }}
      {{- end }}
      containers:
        - name: zipperd
          {{- include "zipper.container" . | nindent 10 }}
          command: [zipperd]
          args:
            - --data-dir={{ $dataDir }}
            - --listen=0.0.0.0:50051
            - --metrics-listen=0.0.0.0:9464
            - --tls-cert=/etc/zipper/tls/tls.crt
            - --tls-key=/etc/zipper/tls/tls.key
            {{- if .Values.tls.mutual }}
            - --tls-client-ca=/etc/zipper/tls/ca.crt
            {{- end }}
            - --token-file=/etc/zipper/tokens/tokens
            {{- with .Values.memory }}
            - --memory={{ . }}
            {{- end }}
            {{- if .Values.backup.enabled }}
            - --backup-dir={{ $backupDir }}
            - --backups-kept={{ .Values.backup.kept }}
            {{- end }}
            {{- if .Values.archive.enabled }}
            - --archive-dir={{ $archiveDir }}
            {{- end }}
            {{- if $cluster }}
            - --advertise=$(POD_NAME).{{ include "zipper.nodesDomain" . }}:50051
            - --tls-peer-ca=/etc/zipper/tls/ca.crt
            - --kafka={{ required "set cluster.kafka.brokers to HOST:PORT,..." $kafka.brokers }}
            - --kafka-topic={{ $kafka.topic }}
            - --kafka-partitions={{ $kafka.partitions }}
            - --kafka-tls
            {{- if $kafka.caSecret }}
            - --kafka-ca-file=/etc/zipper/kafka-ca/ca.crt
            {{- end }}
            {{- if $kafka.clientSecret }}
            - --kafka-cert-file=/etc/zipper/kafka-client/tls.crt
            - --kafka-key-file=/etc/zipper/kafka-client/tls.key
            {{- end }}
            {{- if $kafka.user }}
            - {{ print "--kafka-user=" $kafka.user | quote }}
            - --kafka-password-file=/etc/zipper/kafka-password/password
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          # Allows one hour, for recovery or for a first start that uploads its data to Kafka.
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 1800
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: data, mountPath: {{ dir $dataDir }}}
            {{- if .Values.backup.enabled }}
            - {name: backup, mountPath: {{ dir $backupDir }}}
            {{- end }}
            {{- if .Values.archive.enabled }}
            - {name: archive, mountPath: {{ dir $archiveDir }}}
            {{- end }}
            {{- include "zipper.secretMounts" $secrets | indent 12 }}
      volumes:
        {{- include "zipper.secretVolumes" $secrets | indent 8 }}
        {{- if .Values.archive.enabled }}
        - name: archive
          persistentVolumeClaim: {claimName: archive-{{ $name }}}
        {{- end }}
  volumeClaimTemplates:
    {{- range $volume := .Values.backup.enabled | ternary (list "data" "backup") (list "data") }}
    - metadata: {name: {{ $volume }}}
      spec:
        accessModes: [ReadWriteOnce]
        {{- include "zipper.claim" (get $.Values $volume) | nindent 8 }}
    {{- end }}
{{- if .Values.archive.enabled }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: archive-{{ $name }}
  labels: {{- include "zipper.labels" . | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [{{ $cluster | ternary "ReadWriteMany" "ReadWriteOnce" }}]
  {{- include "zipper.claim" .Values.archive | nindent 2 }}
{{- end }}
{{- if $cluster }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- include "zipper.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "zipper.serverSelector" . | nindent 6 }}
{{- end }}
