# Double redundancy with mutual TLS: three storage, four log and three stateless process groups.
# Applications mount the Secret ledger-client.
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: ledger
spec:
  engine: foundationdb
  version: "7.3.69"
