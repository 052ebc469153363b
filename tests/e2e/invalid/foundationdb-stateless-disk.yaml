# field: spec.components.stateless.storage
# cause: no disk
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: ledger
spec:
  engine: foundationdb
  version: "7.3.69"
  components:
    stateless:
      storage: {size: 1Gi}
