# Turns on all that is off by default.
image: {pullSecrets: [registry]}
settings:
  pgbouncer: true
  databaseConnections: 8
  lease: 45s
  clusterTimeout: 1h
  retryBackoff: 1s
  maxRetryBackoff: 1m
  retention: 72h
  maxQueueDepth: 5000000
  maxOpenPolls: 100
clusters:
  - name: eu-1
    labels: {region: eu, tier: "1"}
    queues: [syncs, exports]
    scaler: {max: 2000000, targetLatency: 1m}
    tokenSecret: {name: agents, key: eu}
  - {name: us-1, tokenSecret: {name: us-1}}
service: {annotations: {a: b}}
tls: {secretName: certificate, caKey: ca.crt}
ingress: {enabled: true, host: towline.example.com, className: traefik, tlsSecretName: public, annotations: {a: b}}
serviceMonitor: {enabled: true}
prometheusRule:
  rules: |
    groups: [{name: towline, rules: [{alert: Up, expr: up, annotations: {summary: "{{ $labels.job }}"}}]}]
volumes: [{name: database, configMap: {name: database-authority}}]
volumeMounts: [{name: database, mountPath: /etc/database}]
env: [{name: PGSSLROOTCERT, value: /etc/database/ca.crt}]
