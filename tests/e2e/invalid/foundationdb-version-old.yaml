# field: spec.version
# cause: 7.3.26
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: ledger
spec:
  engine: foundationdb
  version: "7.3.20"
