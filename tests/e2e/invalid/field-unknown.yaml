# field: spec.hibernat
# cause: did you mean hibernate?
# refused: unknown field "spec.hibernat"
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  hibernat: true
