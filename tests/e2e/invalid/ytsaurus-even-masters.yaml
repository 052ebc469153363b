# field: spec.components.master.replicas
# cause: must be odd
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: lake
spec:
  engine: ytsaurus
  version: "25.2.2"
  components:
    master: {replicas: 2}
