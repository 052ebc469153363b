# field: spec.components.member.replicas
# cause: at least 0
# refused: spec.components.member.replicas in body should be greater
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  components:
    member:
      replicas: -1
