# field: spec.podLabels.my team
# cause: a key such as
# refused: each key must be a key such as
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  podLabels: {my team: a}
