# field: metadata.name
# cause: lower-case letters
# refused: metadata.name in body should match
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: 1st
spec:
  engine: etcd
  version: "3.6.5"
