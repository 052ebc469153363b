# field: spec.components.data-node.replicas
# cause: replicationFactor is 3
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: lake
spec:
  engine: ytsaurus
  version: "25.2.2"
  components:
    data-node: {replicas: 2}
