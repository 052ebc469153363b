# Three members with mutual TLS. Applications mount the Secret orders-client.
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.18"
