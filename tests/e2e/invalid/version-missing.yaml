# field: spec.version
# cause: is required
# refused: spec.version: Required value
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
