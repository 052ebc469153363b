# field: spec.tls.peer
# cause: Provided
# refused: spec.tls.peer: Invalid value
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  tls:
    mode: Provided
    server: {secretName: server}
    client: {secretName: client}
