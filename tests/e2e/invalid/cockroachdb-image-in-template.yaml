# field: spec.components.node.podTemplate
# cause: version check
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: ledger
spec:
  engine: cockroachdb
  version: "25.4.1"
  components:
    node:
      podTemplate:
        spec:
          containers:
            - {name: cockroachdb, image: other}
