# field: spec.components.master.replicas
# cause: must be odd
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: media
spec:
  engine: seaweedfs
  version: "4.18"
  components:
    master: {replicas: 2}
