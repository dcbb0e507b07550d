# Turns on all that is off by default.
image: {pullSecrets: [registry]}
server:
  caConfigMap: {name: authority}
kind: Deployment
workloads:
  podSecurity: restricted
  namespaceLabels: {team: data}
shareLogs: true
settings:
  maxPendingPods: 2000000
  placeTimeout: 1h30m
  reserveAfter: 2m
  startGrace: 3m
  nodeLostTimeout: 4m
  keepFailed: 0s
  maxFailedPods: 0
  warmGpus: true
podMonitor: {enabled: true, labels: {release: prometheus}}
tolerations: [{operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: spot, operator: DoesNotExist}]}]
priorityClassName: system-cluster-critical
podLabels: {team: data}
podAnnotations: {note: "a: b # \"c\""}
podSecurityContext: {runAsUser: null, runAsGroup: null}
env: [{name: NO_PROXY, value: .svc}]
