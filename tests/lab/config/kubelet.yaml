apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix://@DIR@/containerd.sock
volumePluginDir: /run/volume-plugins
clusterDNS: [10.88.0.1]
clusterDomain: cluster.local
resolvConf: ""
maxPods: 250
nodeLeaseDurationSeconds: 16 # renewed every 4 s

# The machine is not the kubelet's to manage.
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false

# Mounted Secrets refresh, and crashed containers restart, in seconds instead of minutes.
syncFrequency: 10s
featureGates: {KubeletCrashLoopBackOffMax: true}
crashLoopBackOff: {maxContainerRestartPeriod: 3s}
