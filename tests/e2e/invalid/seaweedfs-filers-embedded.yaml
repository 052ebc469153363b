# field: spec.components.filer.replicas
# cause: several filers need
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: media
spec:
  engine: seaweedfs
  version: "4.18"
  components:
    filer: {replicas: 2}
