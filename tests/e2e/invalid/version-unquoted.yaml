# field: spec.version
# cause: put it in quotes: "3.10"
# refused: spec.version in body must be of type string
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: 3.10
