# field: spec.components.node.settings.locality
# cause: tiers such as
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: ledger
spec:
  engine: cockroachdb
  version: "25.4.1"
  components:
    node:
      settings: {locality: "zone=$(POD_NAME)"}
