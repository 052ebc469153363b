# field: spec.components.member.settings.rack
# cause: no such setting
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  components:
    member:
      settings: {rack: a}
