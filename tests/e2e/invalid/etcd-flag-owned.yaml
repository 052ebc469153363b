# field: spec.components.member.flags.name
# cause: Drover
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  components:
    member:
      flags: {name: mine}
