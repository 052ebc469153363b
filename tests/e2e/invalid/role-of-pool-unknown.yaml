# field: spec.components.extra.role
# cause: member
# refused: extra: needs a role of etcd
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  components:
    extra: {role: membr}
