# field: spec.seaweedfs.replication
# cause: three digits
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: media
spec:
  engine: seaweedfs
  version: "4.18"
  seaweedfs:
    replication: "2"
