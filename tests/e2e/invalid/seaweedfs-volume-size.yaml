# field: spec.seaweedfs.volumeSize
# cause: from 1Mi to 30000Mi
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: media
spec:
  engine: seaweedfs
  version: "4.18"
  seaweedfs:
    volumeSize: 1024
