# field: spec.components.node.replicas
# cause: at least 3
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: ledger
spec:
  engine: cockroachdb
  version: "25.4.1"
  components:
    node:
      replicas: 2
