# Only what running in private namespaces calls for. Every timing is the default.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates:
  KubeletInUserNamespace: true
  InPlacePodVerticalScaling: false # it can panic where pods have no cgroup of their own
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
resolvConf: ""
clusterDNS: [10.96.0.10] # nothing serves it, but with none every pod gets a warning
volumePluginDir: /var/lib/kubelet/volume-plugins
# Only the API server has the client certificate.
authorization: {mode: AlwaysAllow}
