# field: spec.components.member.flags.--snapshot-count
# cause: without leading dashes
# refused: without leading dashes
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  components:
    member:
      flags: {--snapshot-count: "5000"}
