# field: spec.components.member.replicas
# cause: at least 1
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  components:
    member:
      replicas: 0
