# Three nodes with mutual TLS. Applications mount the Secret ledger-client.
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: ledger
spec:
  engine: cockroachdb
  version: "25.4.1"
