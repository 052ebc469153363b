# field: spec.tls.extraSANs[0]
# cause: a DNS name or an IP address
# refused: spec.tls.extraSANs[0] in body should match
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  tls:
    extraSANs: ["https://orders.example"]
