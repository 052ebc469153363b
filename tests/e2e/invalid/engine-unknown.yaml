# field: spec.engine
# cause: did you mean etcd?
# refused: spec.engine: Unsupported value
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: ectd
  version: "3.6.5"
