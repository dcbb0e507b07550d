image:
  # Required: where `make push` put the image, and its tag. The tag may end in @sha256:DIGEST.
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

server:
  # Required: the control plane, as in https://towline.example.com.
  url: ""
  # A ConfigMap of PEM certificates, if a private authority signed the control plane's.
  caConfigMap: {name: "", key: ca.crt}

# The Secret, in the release's namespace, that holds the token from `towline cluster create`.
tokenSecret: {name: towline-agent, key: token}

# DaemonSet, or Deployment for `replicas` pods. Either way one pod leads and the rest stand by.
kind: DaemonSet
replicas: 2

# Creates and reads nothing cluster-wide, so the namespaces must exist already. The agent cannot see
# nodes, and takes work by its pending pods alone.
namespaceOnly: false

workloads:
  # Default: RELEASE_NAMESPACE-workloads. One agent serves one namespace.
  namespace: ""
  # The namespace outlives the release, since your Secrets and volumes are in it.
  createNamespace: true
  # The Pod Security level of a namespace that the chart creates.
  podSecurity: baseline
  namespaceLabels: {}

# Low-priority pods that make a node autoscaler add nodes ahead of demand. With namespaceOnly, there
# are some only if you name a namespace and a PriorityClass that exist.
placeholders:
  enabled: true
  # Default: the workloads' namespace, with -placeholders in place of -workloads.
  namespace: ""
  createNamespace: true
  # A PriorityClass that you made, with value -10 and preemptionPolicy Never. Default: the chart makes one.
  priorityClassName: ""
  image: registry.k8s.io/pause:3.10

# Lets pods' logs leave the cluster.
shareLogs: false

# The other flags of `towline agent --help`, as in {maxPendingPods: 30, placeTimeout: 15m}.
settings: {}

# After `helm uninstall`, a Job removes the pods that Towline made. Without it, held pods wait for good.
cleanUp: true

podMonitor:
  enabled: false
  labels: {}

# The leader's memory grows with the cluster's nodes and pods, so there is no limit.
resources:
  requests: {cpu: 20m, memory: 64Mi}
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
# More variables, such as HTTPS_PROXY.
env: []
