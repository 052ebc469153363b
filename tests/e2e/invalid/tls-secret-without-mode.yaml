# field: spec.tls.server
# cause: Provided
# refused: only for mode Provided
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  tls:
    server: {secretName: server}
