# field: spec.components.member.flags.snapshot-count
# cause: put it in quotes: "5000"
# refused: snapshot-count in body must be of type string
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  components:
    member:
      flags: {snapshot-count: 5000}
