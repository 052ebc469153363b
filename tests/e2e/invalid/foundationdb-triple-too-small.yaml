# field: spec.components.storage.replicas
# cause: at least 5
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: ledger
spec:
  engine: foundationdb
  version: "7.3.69"
  foundationdb: {redundancyMode: triple}
