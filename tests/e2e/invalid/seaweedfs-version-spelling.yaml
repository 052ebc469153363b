# field: spec.version
# cause: "4.09"
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: media
spec:
  engine: seaweedfs
  version: "4.9"
