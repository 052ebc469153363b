# field: spec.components.member.replicas
# cause: without quotes
# refused: spec.components.member.replicas in body must be of type integer
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  components:
    member:
      replicas: "3"
