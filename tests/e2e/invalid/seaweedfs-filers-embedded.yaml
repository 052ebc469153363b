# field: spec.components.filer.replicas
# cause: embedded stores drift apart
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: media
spec:
  engine: seaweedfs
  version: "4.18"
  seaweedfs: {embeddedStore: true}
  components:
    filer: {replicas: 2}
