image:
  # No image is published: build the Dockerfile and push it to your own registry.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# zipperd's --memory. Defaults to 1GiB, or half of resources.limits.memory if that is less.
# Raise both together.
memory: ""
resources:
  requests: {cpu: "1", memory: 2Gi}
  limits: {memory: 2Gi}

# Additional flags for zipperd, such as --max-loads=8.
extraArgs: []

data:
  size: 20Gi
  # Every empty storageClass selects the Kubernetes cluster's default class.
  storageClass: ""

tls:
  # A Secret with tls.crt, tls.key and ca.crt, as cert-manager writes it. If empty, the chart
  # generates a CA and certificates that are valid for ten years.
  existingSecret: ""
  # Require a client certificate from that CA in addition to a token.
  mutual: false
  # With existingSecret and mutual: a Secret with the jobs' tls.crt and tls.key.
  clientSecret: ""

tokens:
  # A Secret with zipperd's token file under the key `tokens`, and each job's token under the key
  # `backup`, `sync-NAME`, `consume-NAME` or `publish-NAME`. If empty, the chart generates one, which
  # also contains a token under each of the keys `admin`, `write` and `read`.
  existingSecret: ""

backup:
  enabled: true
  schedule: "0 3 * * *"
  # Number of backups to retain.
  kept: 7
  size: 40Gi
  storageClass: ""
  # Restore the newest backup when a pod starts with an empty data volume.
  restoreIfEmpty: false
  # Restore each of these tables from its newest backup when a pod starts and the table is corrupt.
  restoreTables: []

# The volume for `zipper prune --archive`. With cluster.enabled, all nodes share it, so it is
# ReadWriteMany.
archive:
  enabled: false
  size: 20Gi
  storageClass: ""

# Each entry creates a CronJob that runs `zipper sync --config FILE ARGS...`, or with `table`,
# `zipper sync TABLE ARGS...`.
sync: {}
#  shop:
#    schedule: "10 0 * * *"
#    # The tables that the job's token can access. Defaults to all.
#    tables: [users, orders]
#    # Each of these Secrets is mounted at /etc/zipper/secrets/NAME.
#    secrets: [shop]
#    # The file's text, as from --set-file sync.shop.config=shop.toml.
#    config: |
#      [sources.shop]
#      from = "mysql://etl@db/shop"
#      password-file = "/etc/zipper/secrets/shop/password"
#      ...
#  users:
#    table: users
#    schedule: "10 0 * * *"
#    timeZone: Asia/Shanghai
#    # The role of the job's token, which is restricted to `table`. `write` is sufficient once
#    # the table exists.
#    role: admin
#    # A Secret with the source's password under the key `password`. It is mounted at
#    # /etc/zipper/source, so `args` can refer to its other keys as files.
#    secret: shop
#    args: [--from=mysql://etl@db/shop, --source-table=tb_user, --strategy=updated,
#           --updated-column=updated, --time-column=updated, --time-zone=Asia/Shanghai]

# Each entry creates a Deployment that runs `zipper consume --config FILE ARGS...`. It takes `config`,
# `secrets`, `tables` and `role`, as an entry of `sync` does.
consume: {}

# Each entry creates a Deployment that runs `zipper publish TABLE --follow ARGS...`, with a token that
# can only read `table`.
publish: {}
#  users:
#    table: users
#    # A Secret with the target's password under the key `password`, mounted at /etc/zipper/target.
#    secret: warehouse
#    args: [--to=postgresql://publisher@db/warehouse]

# Settings common to all jobs. An entry of `sync`, `consume` or `publish` may have its own `resources`.
jobs:
  timeZone: Etc/UTC
  activeDeadlineSeconds: 21600
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 512Mi}

cluster:
  enabled: false
  replicas: 3
  kafka:
    # HOST:PORT,... Nodes always connect to the brokers over TLS.
    brokers: ""
    topic: zipper
    partitions: 6
    # A Secret with the brokers' ca.crt. If empty, the system's root CAs are trusted.
    caSecret: ""
    # For mutual TLS: a Secret with tls.crt and tls.key.
    clientSecret: ""
    # For SASL PLAIN: the user name, and a Secret with the key `password`.
    user: ""
    passwordSecret: ""

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may call the API, in addition to this release's pods and the pods in
  # its namespace with the label RELEASE-client: "true".
  clients: []
  # NetworkPolicy peers that may scrape the metrics, which contain table names but no row data.
  scrapers:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Egress rules for Kafka. Defaults to any address, on the ports in cluster.kafka.brokers.
  kafkaEgress: []

monitoring:
  # serviceMonitor and alerts require the Prometheus Operator.
  serviceMonitor: false
  alerts: false
  # Names of alerts to omit.
  disabledAlerts: []
  # Create a ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # Labels for these three resources, such as the `release` label that your Prometheus selects.
  labels: {}

podAnnotations: {}
nodeSelector: {}
tolerations: []
# With cluster.enabled, defaults to preferred pod anti-affinity by hostname.
affinity: {}
priorityClassName: ""
