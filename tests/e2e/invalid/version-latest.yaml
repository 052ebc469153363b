# field: spec.version
# cause: a version such as
# refused: spec.version in body should match
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: latest
