# field: spec.components.member.storage.size
# cause: at least 1Mi
# refused: storage.size: Invalid value
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  components:
    member:
      storage: {size: 0Gi}
