# field: spec.tls.lifetime
# cause: a duration
# refused: spec.tls.lifetime in body should match
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  tls: {lifetime: 1y}
