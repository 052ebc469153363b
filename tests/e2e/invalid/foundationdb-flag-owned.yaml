# field: spec.components.log.flags.cluster-file
# cause: Drover
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: ledger
spec:
  engine: foundationdb
  version: "7.3.69"
  components:
    log:
      flags: {cluster-file: /tmp/other}
