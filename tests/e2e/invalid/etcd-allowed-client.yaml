# field: spec.etcd.allowedClients[0]
# cause: DNS name
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  etcd:
    allowedClients: ["one.example,two.example"]
