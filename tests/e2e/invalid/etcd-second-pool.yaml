# field: spec.components.extra
# cause: pool
# refused: no further pool
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  components:
    extra: {role: member}
