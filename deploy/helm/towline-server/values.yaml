image:
  # Required: where `make push` put the image, and its tag. The tag may end in @sha256:DIGEST.
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

replicas: 2

# Secrets in the release's namespace. While replacing the administrator's token, give both: OLD,NEW.
databaseURLSecret: {name: towline-server, key: database-url}
adminTokenSecret: {name: towline-server, key: admin-token}

# The other flags of `towline server --help`, as in {pgbouncer: true, retention: 72h}.
settings: {}

# Clusters to register after each install and upgrade, with agent tokens that are already in Secrets
# in the release's namespace. Taking one off this list does not delete it.
#   - name: eu-1
#     labels: {region: eu}
#     queues: [syncs]
#     scaler: {max: 200, targetLatency: 1m}
#     tokenSecret: {name: eu-1, key: token}
clusters: []

service:
  type: ClusterIP
  port: 8080
  annotations: {}

# Serves HTTPS from the pods. Not needed behind an Ingress that ends TLS.
tls:
  # A Secret of type kubernetes.io/tls.
  secretName: ""
  # A name in the certificate that reaches the pods from inside the cluster. Default: NAME.NAMESPACE.svc.
  hostname: ""
  # The Secret's key for the authority that signed it, if that is a private one.
  caKey: ""

ingress:
  enabled: false
  host: ""
  className: ""
  annotations: {}
  # The host's certificate. Default: the ingress controller's own.
  tlsSecretName: ""
  # Prefixes. /metrics takes no token, so it is left out.
  paths: [/v1, /ui, /openapi.json, /readyz]

serviceMonitor:
  enabled: false
  labels: {}

prometheusRule:
  # --set-file prometheusRule.rules=deploy/monitoring/alerts.yaml
  rules: ""
  labels: {}

resources:
  requests: {cpu: 100m, memory: 128Mi}
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}
# OpenShift assigns the user itself: set runAsUser and runAsGroup to null there.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
# More variables and files, such as PGSSLROOTCERT and the database's authority.
env: []
volumes: []
volumeMounts: []
