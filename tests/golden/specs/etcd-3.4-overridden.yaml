apiVersion: drover.dev/v1
kind: DroverCluster
metadata: {name: old, namespace: shop}
spec:
  engine: etcd
  version: "3.4.23"
  tls: {mode: Disabled}
  placement: {hosts: Required, zones: Required}
  podLabels: {team: shop}
  components:
    member:
      resources: {requests: {memory: 2Gi}}
      flags: {snapshot-count: "5000", log-level: debug}
      podTemplate:
        spec:
          containers:
          - name: etcd
            envFrom: [{secretRef: {name: extra}}]
