# field: spec.version
# cause: CockroachDB release
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: ledger
spec:
  engine: cockroachdb
  version: "24.4.0"
