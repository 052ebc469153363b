# field: spec.tls.mode
# cause: did you mean Disabled?
# refused: spec.tls.mode: Unsupported value
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  tls: {mode: disabled}
