# field: spec.components.node.flags.insecure
# cause: sets this flag itself
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: ledger
spec:
  engine: cockroachdb
  version: "25.4.1"
  components:
    node:
      flags: {insecure: ""}
