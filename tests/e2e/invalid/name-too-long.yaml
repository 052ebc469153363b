# field: metadata.name
# cause: too long
# refused: metadata.name: Invalid value
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn
spec:
  engine: etcd
  version: "3.6.5"
